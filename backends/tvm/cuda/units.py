"""A GPU's compilation unit: a whole plan, with its kernels and the host's function that launches them."""

from dataclasses import dataclass
from typing import Any

from netc.backends.tvm.codegen.unit import Unit
from netc.backends.tvm.ir.kernel import CodeKey


@dataclass(frozen=True)
class CudaUnit(Unit):
    key: CodeKey

    @property
    def symbol(self) -> str:
        return "run"

    @property
    def seconds(self) -> float:
        return 0.3 * len(self.key.kernels)

    def functions(self) -> dict[str, Any]:
        from netc.backends.tvm.cuda import codegen

        return codegen.functions(self.key)
