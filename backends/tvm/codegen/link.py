"""Linking a shared library, for a module that is to be saved: the one step that needs a C compiler."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from netc.backends.tvm.target import Machine
from netc.errors import Error

# On Linux each library is to call its own functions, though another in the process has the same names. On
# macOS what it needs of TVM's runtime is found when it is loaded.
_FLAGS = {
    "linux": ["-Wl,-Bsymbolic", "-lm", "-ldl"],
    "darwin": ["-Wl,-undefined,dynamic_lookup"],
    "win32": [],
}


def linker(machine: Machine) -> str:
    """The C compiler's driver. TVM writes the kernels, and it compiles only a module's C interface."""
    names = [f"{machine.family}-linux-gnu-gcc"] if machine.is_foreign else ["cc", "gcc", "clang"]
    for name in names:
        if path := shutil.which(name):
            return str(Path(path).absolute())
    remedy = "Install it, or compile to an .onnx. Running and training a net need no linker."
    raise Error(f"a .so is linked by {names[0]}, which is not on the PATH", remedy=remedy)


def link(command: str, objects: Iterable[bytes], machine: Machine, source: str = "") -> bytes:
    """A shared library of the object files, and of any `source` in C."""
    with tempfile.TemporaryDirectory() as folder:
        names = []
        for number, code in enumerate(objects):
            names.append(f"{number}.o")
            Path(folder, names[-1]).write_bytes(code)
        if source:
            Path(folder, "interface.c").write_text(source, "ascii")
            names += "-O3", "-fPIC", "-std=gnu11", "-pthread", "interface.c"
        arguments = [command, "-shared", "-o", "module.so", *names, *_FLAGS[machine.system]]
        done = subprocess.run(arguments, capture_output=True, text=True, cwd=folder)
        if done.returncode:
            raise Error(f"{command} could not link the module: {done.stderr.strip()}")
        return Path(folder, "module.so").read_bytes()
