"""The CPU's compilation units: one for each distinct kernel, and the driver, which serves every net."""

from dataclasses import dataclass
from typing import Any

from netc.backends.tvm.codegen.unit import Unit
from netc.backends.tvm.ir.kernel import CodeKey, Kernel


@dataclass(frozen=True)
class KernelUnit(Unit):
    kernel: Kernel

    @property
    def symbol(self) -> str:
        return f"kernel_{self.name}"

    @property
    def seconds(self) -> float:
        """A line through the times of the usual nets' kernels, on one core of a Zen 3."""
        return 0.015 + 9e-5 * len(repr(self.kernel))

    def functions(self) -> dict[str, Any]:
        from netc.backends.tvm.cpu import codegen

        return codegen.kernel_functions(self.symbol, self.kernel, self.machine)


@dataclass(frozen=True)
class DriverUnit(Unit):
    @property
    def symbol(self) -> str:
        return "lead"

    @property
    def seconds(self) -> float:
        return 0.05

    def functions(self) -> dict[str, Any]:
        from netc.backends.tvm.cpu import codegen

        return codegen.driver_functions(self.machine)


def units_of(key: CodeKey) -> list[Unit]:
    """The driver, and then the kernels."""
    return [DriverUnit(key.machine), *(KernelUnit(key.machine, kernel) for kernel in key.kernels)]
