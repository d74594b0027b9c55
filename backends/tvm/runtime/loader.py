"""Loading machine code into this process: an object file by LLVM's ORC linker, a library by the system's."""

import ctypes
import importlib.util
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from netc.backends.tvm.ir.packages import ffi
from netc.errors import Error, require

_NAME = {"win32": "tvm_runtime{}.dll", "darwin": "libtvm_runtime{}.dylib"}.get(
    sys.platform, "libtvm_runtime{}.so"
)


@cache
def runtime(part: str = "") -> Any:
    """TVM's Python interface, with a `part` of its runtime loaded from its package, or else by name."""
    interface, package, name = ffi(), importlib.util.find_spec("tvm"), _NAME.format(part)
    path = Path(package.origin).parent / "lib" / name if package and package.origin else name
    try:
        ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    except OSError as error:
        remedy = f"Install apache-tvm, or name a folder with {name} in LD_LIBRARY_PATH."
        raise Error(f"cannot load TVM's runtime: {error}", remedy=remedy) from None
    return interface


@cache
def _session() -> Any:
    """The objects have no constructors, and so need none of ORC's own runtime."""
    ffi()
    return require("tvm_ffi_orcjit").ExecutionSession(orc_rt=None)


def load_object(code: bytes) -> Any:
    """An object file as a module of TVM's. Its code stays in memory for as long as the module does."""
    # The package's `load_module` would first run c++, to ask where the C++ library is.
    session = _session()
    return ffi().get_global_func("tvm_ffi_orcjit.SessionLoadModule")(session, [code], "", None, None)


def load_library(code: bytes) -> Any:
    """A shared library as a module of TVM's. The system loads only files, and each name only once."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # Windows keeps what is loaded.
        (path := Path(folder, "module.so")).write_bytes(code)
        return ffi().load_module(str(path))
