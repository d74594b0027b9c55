"""Linking: the one step for which a C compiler is needed."""

import os
import shutil
import subprocess
from pathlib import Path

from netc.backends.tvm.target import Machine
from netc.errors import Error


def linker(family: str = "") -> str:
    """The C compiler's driver, for this machine or another `family`. It only links: TVM writes the code."""
    names = [f"{family}-linux-gnu-gcc"] if family else ["cc", "gcc", "clang"]
    for name in names:
        if path := shutil.which(name):
            return path
    remedy = "Install it, or use the onnxruntime back end."
    raise Error(f"TVM's modules are linked by {names[0]}, which is not on the PATH", remedy=remedy)


def link(objects: list[Path], library: Path, machine: Machine) -> bytes:
    command = linker(machine.family if machine.is_foreign else "")
    # Each library calls its own kernels, though another in the process has some of the same names.
    flags = ["-shared", "-Wl,-Bsymbolic"] if os.uname().sysname == "Linux" else ["-shared"]
    done = subprocess.run([command, *flags, "-o", library, *objects, "-lm"], capture_output=True, text=True)
    if done.returncode:
        raise Error(f"{command} could not link the module: {done.stderr.strip()}")
    return library.read_bytes()
