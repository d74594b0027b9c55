"""From kernels to their images, through the cache: first their source, by TVM, and then their code, by NVRTC.

Both are kept, so a machine that has a net's sources compiles and tunes it without TVM's compiler.
"""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from netc.backends.cores import usable_cores
from netc.backends.tvm.codegen.cache import Cache, digest
from netc.backends.tvm.codegen.unit import announce
from netc.backends.tvm.cuda import nvrtc
from netc.backends.tvm.cuda.nvrtc import Geometry, Image
from netc.backends.tvm.ir.packages import compiler
from netc.backends.tvm.target import Machine

QUICK = 3  # So many kernels compile in about a second.


def source_for(machine: Machine, kernel: Any, cache: Cache) -> tuple[str, Geometry]:
    if entry := cache.read(name := digest((machine.gpu, kernel))):
        text, geometry = json.loads(entry)
        return text, Geometry(*geometry)
    compiler()
    from netc.backends.tvm.cuda.codegen import source_of

    assert machine.gpu
    cache.write(name, json.dumps(source := source_of(kernel, machine.gpu.arch)).encode())
    return source


def images_for(machine: Machine, kernels: Sequence[Any]) -> list[Image]:
    """NVRTC runs outside Python's lock, so it works on some kernels while the next is being written."""
    assert machine.gpu
    cache, arch, version = Cache(), machine.gpu.arch, nvrtc.version()
    names = {kernel: digest((machine.gpu, kernel, version)) for kernel in kernels}

    def image(name: str, text: str, geometry: Geometry) -> Image:
        if not (entry := cache.read(name)):
            cubin, ptx, _ = nvrtc.compile_source(text, arch)
            cache.write(name, entry := ptx + cubin)
        end = entry.index(0) + 1  # PTX is text, which a 0 ends.
        return Image(entry[end:], entry[:end], geometry)

    if (new := sum(cache.read(name) is None for name in names.values())) > QUICK:
        announce(new)
    pool = ThreadPoolExecutor(usable_cores(), "netc-nvrtc")
    try:
        jobs = {x: pool.submit(image, name, *source_for(machine, x, cache)) for x, name in names.items()}
        return [jobs[kernel].result() for kernel in kernels]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for NVRTC.
