"""From kernels to a shared library, through TVM's LLVM code generator.

The library has one function, `run(memory, table, first, last)`, which makes the calls in that range.
Addresses count floats from `memory`, and at `table` stands the address of each region.
"""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import tvm
from tvm import tirx

from netc.backends.tvm.cache import linker
from netc.backends.tvm.code import Code
from netc.backends.tvm.executable import Source
from netc.backends.tvm.machine import Machine, cores, native_architectures
from netc.backends.tvm.schedule import Kernel, map_tensors
from netc.errors import Error

KERNELS_PER_OBJECT = 8


def compile_library(source: Source) -> bytes:
    target = _target(source.machine)
    count = len(source.kernels)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(cores())) as pool:
        # LLVM runs outside Python's lock, so it works on one batch while the next is being written.
        driver = tirx.transform.MakePackedAPI()(_module({"run": _driver(source)}, target))
        driver = tirx.transform.LowerTVMBuiltin()(driver)
        jobs = [pool.submit(_write_object, driver, target, Path(folder, "run.o"))]
        for first in range(0, count, KERNELS_PER_OBJECT):
            numbers = range(first, min(first + KERNELS_PER_OBJECT, count))
            batch = {f"kernel{i}": _function(source.kernels[i], source.machine) for i in numbers}
            jobs.append(
                pool.submit(_write_object, _module(batch, target), target, Path(folder, f"{first}.o"))
            )
        return _link([job.result() for job in jobs], Path(folder, "module.so"), source.machine)


def _target(machine: Machine) -> Any:
    options = {"kind": "llvm", "mcpu": machine.llvm_cpu, "opt-level": 2}
    if _is_foreign(machine):
        options["mtriple"] = f"{machine.family}-linux-gnu"
    target = tvm.target.Target(options)
    return target.with_host(target)


def _is_foreign(machine: Machine) -> bool:
    return (machine.arch == "neon") != (native_architectures() == ["neon"])


def _function(kernel: Kernel, machine: Machine) -> Any:
    code = Code(machine)
    map_tensors(kernel, lambda tensor: replace(tensor, offset=code.parameter())).emit(code)
    return code.function()


def _driver(source: Source) -> Any:
    code = Code(source.machine)
    table, first, last = code.parameter(), code.parameter(), code.parameter()
    for number, (kernel, addresses) in enumerate(source.calls):
        for _ in code.when(kernel is not None, first <= number, last > number):
            code.call(
                f"kernel{kernel}", [code.region(table, region) + offset for region, offset in addresses]
            )
    return code.function()


def _module(functions: dict[str, Any], target: Any) -> Any:
    return tvm.IRModule(
        {name: f.with_attr({"global_symbol": name, "target": target}) for name, f in functions.items()}
    )


def _write_object(module: Any, target: Any, path: Path) -> Path:
    tvm.get_global_func("target.build.llvm")(module, target).write_to_file(str(path))
    return path


def _link(objects: list[Path], library: Path, machine: Machine) -> bytes:
    command = linker(machine.family if _is_foreign(machine) else "")
    # Each library calls its own kernels, though another in the process has some of the same names.
    flags = ["-shared", "-Wl,-Bsymbolic"] if os.uname().sysname == "Linux" else ["-shared"]
    done = subprocess.run([command, *flags, "-o", library, *objects, "-lm"], capture_output=True, text=True)
    if done.returncode:
        raise Error(f"{command} could not link the module: {done.stderr.strip()}")
    return library.read_bytes()
