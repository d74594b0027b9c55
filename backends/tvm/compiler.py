"""From kernels to a shared library, through TVM's LLVM code generator.

The library has one function, `run(memory, table, first, last)`, which makes the calls in that range.
Addresses count floats from `memory`, and at `table` stands the address of each region. A GPU's
regions lie in the same space of addresses, and there a call only starts a kernel.
"""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tvm
from tvm import tirx

from netc.backends.tvm.cache import linker
from netc.backends.tvm.code import Code
from netc.backends.tvm.executable import Source
from netc.backends.tvm.machine import Machine, cores, native_architectures
from netc.errors import Error

KERNELS_PER_OBJECT = 8


def compile_library(source: Source) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        parts = (_for_gpu if source.machine.gpu else _for_cpu)(source, Path(name))
        return _link(parts, Path(name, "module.so"), source.machine)


def _for_cpu(source: Source, folder: Path) -> list[Path]:
    target, count = _target(source.machine), len(source.kernels)
    with ThreadPoolExecutor(len(cores())) as pool:
        # LLVM runs outside Python's lock, so it works on one batch while the next is being written.
        jobs = [pool.submit(_write_object, _driver(source, target), target, folder / "run.o")]
        for first in range(0, count, KERNELS_PER_OBJECT):
            numbers = range(first, min(first + KERNELS_PER_OBJECT, count))
            batch = {
                f"kernel{i}": Code(source.machine, source.private).write(source.kernels[i]) for i in numbers
            }
            jobs.append(pool.submit(_write_object, _module(batch, target), target, folder / f"{first}.o"))
        return [job.result() for job in jobs]


def _for_gpu(source: Source, folder: Path) -> list[Path]:
    from netc.backends.tvm.cuda import code, compiler

    assert source.machine.gpu
    target, builders = _target(source.machine), [code.Code() for _ in source.kernels]
    kernels = {f"kernel{i}": builder.write(source.kernels[i]) for i, builder in enumerate(builders)}
    driver = _driver(source, target, [builder.launched for builder in builders])
    host = tvm.get_global_func("target.build.llvm")(driver, target)
    host.write_to_file(str(folder / "run.o"))
    cuda = tvm.target.Target({"kind": "cuda", "arch": source.machine.gpu.arch})
    return [folder / "run.o", compiler.embed(host, _module(kernels, cuda), cuda, folder)]


def _target(machine: Machine) -> Any:
    options = {"kind": "llvm", "mcpu": machine.llvm_cpu, "opt-level": 2}
    if _is_foreign(machine):
        options["mtriple"] = f"{machine.family}-linux-gnu"
    target = tvm.target.Target(options)
    return target.with_host(target)


def _is_foreign(machine: Machine) -> bool:
    return (machine.arch == "neon") != (native_architectures() == ["neon"])


def _driver(source: Source, target: Any, launches: Sequence[tuple[int, int]] = ()) -> Any:
    """For a GPU, `launches` has each kernel's count of blocks and of threads."""
    code = Code(source.machine)
    table, first, last = code.parameter(), code.parameter(), code.parameter()
    calls = [(i, kernel, places) for i, (kernel, places) in enumerate(source.calls) if kernel is not None]
    for _ in code.team():
        for number, kernel, places in calls:
            for _ in code.when(first <= number, last > number):
                addresses = [code.region(table, region) + offset for region, offset in places]
                if launches:
                    code.launch(f"kernel{kernel}", addresses, *launches[kernel])
                else:
                    code.call(f"kernel{kernel}", addresses)
    packed = tirx.transform.MakePackedAPI()(_module({"run": code.function()}, target))
    return tirx.transform.LowerTVMBuiltin()(packed)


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
