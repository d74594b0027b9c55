"""A GPU's module as one object file, without a GPU: TVM writes the CUDA source, and NVRTC compiles it."""

import os
import threading
from collections.abc import Mapping
from typing import Any

import tvm
from tvm import tirx

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.codegen.llvm import llvm_target, module_of
from netc.backends.tvm.cuda import nvrtc
from netc.backends.tvm.cuda.builder import CudaBuilder
from netc.backends.tvm.ir.kernel import CodeKey

# Without this variable, where there is a driver, TVM compiles with fast math.
_SOURCE_ONLY = "TVM_COMPILE_FORCE_FALLBACK"
_environment = threading.Lock()

# Where TVM's loaders look for the modules that a library imports.
_IMPORTS = '@__tvm_ffi__library_bin = dllexport constant [{} x i8] c"\\{}", align 16'


def functions(key: CodeKey) -> dict[str, Any]:
    """The host's one function, `run`, which carries the compiled kernels with it."""
    assert key.machine.gpu
    kernels, launches = {}, {}
    for number, kernel in enumerate(key.kernels):
        builder = CudaBuilder()
        kernels[f"kernel{number}"] = builder.write(kernel)
        launches[number] = builder.launched
    llvm, cuda = llvm_target(key.machine), tvm.target.Target({"kind": "cuda", "arch": key.machine.gpu.arch})
    imports, code = _imports(module_of(kernels, cuda), cuda, llvm), HostBuilder()
    for _ in code.importing(_IMPORTS.format(len(imports), imports.hex("\\"))):
        _launch(code, key, launches)
    packed = tirx.transform.MakePackedAPI()(module_of({"run": code.function()}, llvm))
    (run,) = tirx.transform.LowerTVMBuiltin()(packed).functions.values()
    return {run.attrs["global_symbol"]: run}


def _launch(code: HostBuilder, key: CodeKey, launches: Mapping[int, tuple[int, int]]) -> None:
    """The body of `run(memory, table, first, last)`. `launches` has each kernel's blocks and threads.

    The GPU's regions lie in the host's space of addresses, and a call only starts a kernel.
    """
    table, first, last = code.parameter(), code.parameter(), code.parameter()
    for number, (kernel, places, _) in enumerate(key.calls):
        if kernel is not None:
            for _ in code.when(first <= number, last > number):
                pointers = [code.pointer(code.word(table, region) + offset) for region, offset in places]
                code.add(tirx.Evaluate(tirx.call_packed(f"kernel{kernel}", *pointers, *launches[kernel])))


def _imports(kernels: Any, target: Any, llvm: Any) -> bytes:
    """The compiled kernels, serialized as the import of a library."""
    with _environment:
        os.environ[_SOURCE_ONLY] = "1"
        try:
            device = tvm.get_global_func("target.build.cuda")(kernels, target)
        finally:
            del os.environ[_SOURCE_ONLY]
    host = tvm.get_global_func("codegen.LLVMModuleCreate")(str(llvm), "host")
    host.import_module(device)
    source = device.inspect_source("cuda")
    packed = tvm.get_global_func("runtime.ModulePackImportsToTensor")(host).numpy().tobytes()

    # That ends in the kind of the import, and then its format, its functions and its code.
    kind = _sized(b"cuda")
    tree, _, rest = packed[8:].partition(kind)
    names = rest[8:].removeprefix(kind).removesuffix(_sized(source.encode()))
    cubin, _ = nvrtc.compile_cubin(source, str(target.attrs["arch"]))
    return _sized(tree + kind + _sized(_sized(b"cubin") + names + _sized(cubin)))


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(8, "little") + data
