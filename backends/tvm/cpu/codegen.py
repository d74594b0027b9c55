"""The functions in the CPU's object files.

They are called through plain pointers. TVM's loaders find only functions in its own calling convention, so
each has a companion in that convention, which gives its address.
"""

from typing import Any

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.cpu.builder import CpuBuilder
from netc.backends.tvm.cpu.driver import DriverBuilder
from netc.backends.tvm.ir.kernel import Kernel
from netc.backends.tvm.target import Machine

_INTEGER = 1  # TVM's number for the type of a result, which is followed by the value.
_ADDRESS = """
declare i32 @netc_{name}()
define i32 @address_of_{name}(i64 %at) {{
  %result = inttoptr i64 %at to ptr
  store [2 x i64] [i64 {kind}, i64 ptrtoint (ptr @netc_{name} to i64)], ptr %result
  ret i32 0
}}
"""


def kernel_functions(symbol: str, kernel: Kernel, machine: Machine) -> dict[str, Any]:
    return _with_addresses({symbol: CpuBuilder(machine).write(kernel)})


def driver_functions(machine: Machine) -> dict[str, Any]:
    return _with_addresses({"lead": DriverBuilder(machine).lead(), "help": DriverBuilder(machine).help()})


def _with_addresses(functions: dict[str, Any]) -> dict[str, Any]:
    found = dict[str, Any]()
    for name, function in functions.items():
        code = HostBuilder()
        *_, result = (code.parameter() for _ in ("arguments", "count", "result"))
        for _ in code.importing(_ADDRESS.format(name=name, kind=_INTEGER)):
            code.extern("int32", f"address_of_{name}", result)
        found |= {f"netc_{name}": function, f"__tvm_ffi_{name}": code.function()}
    return found
