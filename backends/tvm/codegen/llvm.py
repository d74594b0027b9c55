"""Object files, through TVM's LLVM code generator."""

import tempfile
from pathlib import Path
from typing import Any

import tvm

from netc.backends.tvm.target import Machine


def llvm_target(machine: Machine) -> Any:
    options = {"kind": "llvm", "mtriple": machine.triple, "mcpu": machine.llvm_cpu, "opt-level": 2}
    target = tvm.target.Target({**options, "mattr": list(machine.llvm_features)})
    return target.with_host(target)


def module_of(functions: dict[str, Any], target: Any) -> Any:
    return tvm.IRModule(
        {name: f.with_attr({"global_symbol": name, "target": target}) for name, f in functions.items()}
    )


def object_file(functions: dict[str, Any], machine: Machine) -> bytes:
    """Compile functions, each under its symbol."""
    target = llvm_target(machine)
    compiled = tvm.get_global_func("target.build.llvm")(module_of(functions, target), target)
    with tempfile.TemporaryDirectory() as folder:
        compiled.write_to_file(str(path := Path(folder, "unit.o")))
        return path.read_bytes()
