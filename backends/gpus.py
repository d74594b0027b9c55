"""Whether a GPU can be had, for files and programs that ask for one on a machine that may have none."""

import ctypes
import sys

from netc import backends
from netc.errors import Error


def gpu_error(backend: str | None, gpu: int | str) -> str:
    """What keeps a back end from computing on the GPU of this number, if anything does."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "This machine has no NVIDIA driver."
    try:
        backends.probe(backends.Target(backend, f"cuda:{gpu}"))
    except Exception as error:  # ONNX Runtime's own have no narrower base.
        return f"The back end says: {error.cause if isinstance(error, Error) else error}."
    return ""
