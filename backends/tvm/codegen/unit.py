"""Compilation units, and how they become object files: from the cache, or several at once through LLVM."""

import logging
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from netc.backends.cores import usable_cores
from netc.backends.tvm.codegen.cache import Cache, digest
from netc.backends.tvm.ir.packages import compiler
from netc.backends.tvm.target import Machine

IMPORT_SECONDS = 1.4  # For TVM's compiler.


@dataclass(frozen=True)
class Unit(ABC):
    """What is compiled and cached as one object file. Its fields are all that the code depends on."""

    machine: Machine

    @cached_property
    def name(self) -> str:
        return digest(self)

    @property
    @abstractmethod
    def symbol(self) -> str:
        """The name by which TVM's loaders find its entry."""

    @property
    @abstractmethod
    def seconds(self) -> float:
        """About how long one core takes to compile it."""

    @abstractmethod
    def functions(self) -> dict[str, Any]:
        """Write its loop IR, for each symbol. Only this needs TVM's compiler."""


def missing(units: Iterable[Unit]) -> list[Unit]:
    """Those that the cache lacks."""
    cache = Cache()
    return [unit for unit in units if cache.read(unit.name) is None]


def seconds_to_compile(units: Sequence[Unit]) -> float:
    """An estimate, for one core."""
    return IMPORT_SECONDS + sum(unit.seconds for unit in units) if units else 0.0


def announce(kernels: int) -> None:
    """Say what a wait is for."""
    logging.getLogger("netc").info(
        "Compiling %d of this net's kernels, for this run and later ones.", kernels
    )


def objects_for(units: Sequence[Unit]) -> list[bytes]:
    """The object file of each. What the cache lacks is compiled, and added to it."""
    cache = Cache()
    cached = {unit.name: code for unit in units if (code := cache.read(unit.name))}
    if new := [unit for unit in units if unit.name not in cached]:
        cached |= compile_units(new, cache)
    return [cached[unit.name] for unit in units]


def compile_units(units: Sequence[Unit], cache: Cache) -> dict[str, bytes]:
    """LLVM runs outside Python's lock, so it works on some units while the next is being written."""
    start, has_told = time.monotonic(), False

    def tell(seconds: float) -> None:
        nonlocal has_told
        if seconds > 1 and not has_told:
            announce(len(units))
            has_told = True

    tell(seconds_to_compile(units) - IMPORT_SECONDS * ("tvm" in sys.modules))
    compiler()
    from netc.backends.tvm.codegen.llvm import object_file

    def finish(unit: Unit, functions: dict[str, Any]) -> bytes:
        cache.write(unit.name, code := object_file(functions, unit.machine))
        return code

    pool, jobs = ThreadPoolExecutor(usable_cores(), "netc-llvm"), {}
    try:
        for unit in sorted(units, key=lambda unit: -unit.seconds):
            tell(time.monotonic() - start)
            jobs[unit.name] = pool.submit(finish, unit, unit.functions())
        return {name: job.result() for name, job in jobs.items()}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for LLVM.
