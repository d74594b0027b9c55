"""A kernel as CUDA source, which TVM writes without a GPU. It includes no header, so NVRTC needs none."""

import os
import threading

import tvm

from netc.backends.tvm.codegen.llvm import module_of
from netc.backends.tvm.cuda.builder import CudaBuilder
from netc.backends.tvm.cuda.launch import Typed
from netc.backends.tvm.cuda.nvrtc import ENTRY, Geometry

# Without this variable, where there is a driver, TVM would compile the source itself, with fast math.
_SOURCE_ONLY = "TVM_COMPILE_FORCE_FALLBACK"
_environment = threading.Lock()

# In place of TVM's own, which ends in this line and an #endif.
_PREAMBLE_END = "#define ushort unsigned short\n#endif\n"
_PREAMBLE = """\
typedef unsigned uint, uint32_t;
typedef unsigned short ushort, uint16_t;
#define CUDART_INF_F __int_as_float(0x7f800000)
#define CUDART_NAN_F __int_as_float(0x7fffffff)
"""


def source_of(kernel: Typed, arch: str) -> tuple[str, Geometry]:
    code, target = CudaBuilder(kernel.pointers), tvm.target.Target({"kind": "cuda", "arch": arch})
    module = module_of({ENTRY: code.write(kernel)}, target)
    with _environment:
        os.environ[_SOURCE_ONLY] = "1"
        try:
            text = tvm.get_global_func("target.build.cuda")(module, target).inspect_source("cuda")
        finally:
            del os.environ[_SOURCE_ONLY]
    _, functions = text.split(_PREAMBLE_END)
    return _PREAMBLE + functions, Geometry(code.grid_size, code.threads, code.shared_bytes)
