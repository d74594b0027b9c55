"""A GPU on the CPU: g++ compiles the generated CUDA, and driver.cpp stands in for NVIDIA's libraries.

It cannot be unloaded, so it needs a process of its own. It tells nothing about speed or streams, and its two
orders of threads are evidence against races, not proof.
"""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def _gxx(*arguments, source=""):
    flags = ["-std=c++17", "-shared", "-fPIC", "-pipe", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE"]
    done = subprocess.run(
        ["g++", *flags, f"-I{HERE}", *arguments], input=source, text=True, capture_output=True
    )
    assert not done.returncode, done.stderr[:3000]


def install(folder):
    """Build the libraries and load them. Other processes need the result in LD_PRELOAD."""
    (folder / "versions").write_text("libcudart.so.13 { global: *; };")
    driver, runtime = folder / "libcuda.so.1", folder / "libcudart.so.13"
    _gxx("-xc++", "-", f"-Wl,-soname,{driver.name}", "-o", driver)
    link = f"-Wl,-soname,{runtime.name},--version-script={folder / 'versions'}"
    _gxx("-O2", "-march=native", HERE / "driver.cpp", link, "-o", runtime)
    for library in driver, runtime:
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    return f"{driver}:{runtime}"


def counter(name):
    """One of the numbers at the top of driver.cpp."""
    return ctypes.c_long.in_dll(ctypes.CDLL("libcudart.so.13"), name)


def _call(ptx):
    opcode, _, operands = ptx[1].rstrip(";").partition(" ")
    values = re.findall(r'"[=+]?\w"\((\w+)\)', ptx[2])
    arguments = (values[int(number)] for number in re.findall(r"%(\d+)", operands))
    return f"{opcode.replace('.', '_')}({', '.join(arguments)});"


def compile_kernels(source, arch):
    """In place of NVRTC. A misaligned vector traps, as it would on a GPU."""
    kernels = dict(re.findall(r"(kernel\d+)\((.*)\);", source))
    source = re.sub(r"#include .*", "", source)
    source = re.sub(
        r"__shared__ alignas\(16\) float (\w+)\[(\d+)\];", r"float* \1 = shared_floats(\2);", source
    )
    source = re.sub(r'asm volatile\("([^"]*)"(.*)\);', _call, source)
    for name, parameters in kernels.items():
        arguments = [f"p[{i}]" for i in range(parameters.count("*"))]
        source += (
            f"Kernel {name}_entry{{[](float** p) {{ {name}({', '.join(arguments)}); }}, {len(arguments)}}};\n"
        )
    with tempfile.TemporaryDirectory() as folder:
        checks = "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"
        _gxx(
            "-Og",
            "-march=native",
            "-w",
            *checks,
            "-includekernel.h",
            "-xc++",
            "-",
            "-o",
            f"{folder}/k",
            source=source,
        )
        return Path(folder, "k").read_bytes(), ""
