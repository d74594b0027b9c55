"""Object files, through TVM's LLVM code generator, and the driver that calls a module's kernels.

The driver, `run(memory, table, first, last)`, is a library's one entry, and makes the calls in that range.
Addresses count floats from `memory`, and at `table` stands the address of each region. A GPU's
regions lie in the same space of addresses, and there a call only starts a kernel.
"""

from pathlib import Path
from typing import Any

import tvm
from tvm import tirx

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.ir.kernel import CodeKey
from netc.backends.tvm.target import Machine


def llvm_target(machine: Machine) -> Any:
    options = {"kind": "llvm", "mcpu": machine.llvm_cpu, "opt-level": 2}
    if machine.is_foreign:
        options["mtriple"] = f"{machine.family}-linux-gnu"
    target = tvm.target.Target(options)
    return target.with_host(target)


def driver(code: HostBuilder, key: CodeKey, target: Any) -> Any:
    """The module with `run`. Its builder knows how the device's kernels are called."""
    table, first, last = code.parameter(), code.parameter(), code.parameter()
    calls = [(i, kernel, places) for i, (kernel, places) in enumerate(key.calls) if kernel is not None]
    for _ in code.parallel_region():
        for number, kernel, places in calls:
            for _ in code.when(first <= number, last > number):
                addresses = [code.region(table, region) + offset for region, offset in places]
                code.call(kernel_name(kernel), addresses)
    packed = tirx.transform.MakePackedAPI()(module_of({"run": code.function()}, target))
    return tirx.transform.LowerTVMBuiltin()(packed)


def kernel_name(number: int) -> str:
    return f"kernel{number}"


def module_of(functions: dict[str, Any], target: Any) -> Any:
    return tvm.IRModule(
        {name: f.with_attr({"global_symbol": name, "target": target}) for name, f in functions.items()}
    )


def write_object(module: Any, target: Any, path: Path) -> Any:
    """Compile a module into an object file, and give TVM's compiled module."""
    compiled = tvm.get_global_func("target.build.llvm")(module, target)
    compiled.write_to_file(str(path))
    return compiled
