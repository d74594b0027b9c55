"""The CPU's kernels as object files, several of which are compiled at once."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from netc.backends.tvm.codegen.llvm import driver, kernel_name, llvm_target, module_of, write_object
from netc.backends.tvm.cpu.builder import CpuBuilder
from netc.backends.tvm.ir.kernel import CodeKey
from netc.backends.tvm.target import cores

KERNELS_PER_OBJECT = 8


def write_objects(key: CodeKey, folder: Path) -> list[Path]:
    target = llvm_target(key.machine)

    def modules() -> Iterator[tuple[Path, Any]]:
        yield folder / "run.o", driver(CpuBuilder(key.machine), key, target)
        for first in range(0, len(key.kernels), KERNELS_PER_OBJECT):
            batch = enumerate(key.kernels[first : first + KERNELS_PER_OBJECT], first)
            functions = {kernel_name(i): CpuBuilder(key.machine, key.private).write(k) for i, k in batch}
            yield folder / f"{first}.o", module_of(functions, target)

    def compiled(job: tuple[Path, Any]) -> Path:
        path, module = job
        write_object(module, target, path)
        return path

    # LLVM runs outside Python's lock, so it works on one batch while the next is being written.
    with ThreadPoolExecutor(len(cores())) as pool:
        return list(pool.map(compiled, modules()))
