"""What can be told of a net's kernels without a GPU: spills and instructions, bank conflicts and sectors.

Run it as `python -m tests.backends.tvm.cuda.audit MODEL...`, with NVIDIA's nvdisasm on the PATH.
"""

import ctypes
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.nets import Model, parser_for
from netc.backends import Target, tvm
from netc.backends.tvm.codegen.cache import Cache
from netc.backends.tvm.cuda import nvrtc
from netc.backends.tvm.cuda.device import CudaDevice
from netc.backends.tvm.cuda.gemm import Gemm
from netc.backends.tvm.cuda.units import source_for
from tests.backends.tvm.cuda import emulator

SAMPLED_BLOCKS = 2


def spilled_bytes(log):
    """By ptxas's account of a kernel."""
    (frame,) = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads", log)
    return sum(map(int, frame))


def tensor_core_share(cubin):
    """Among the instructions of the shortest loop that holds all those for tensor cores, or of none."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        listing = subprocess.check_output(["nvdisasm", "-c", file.name], text=True)
    lines = re.findall(r"(?m)^\.L_x_\d+:|/\*[0-9a-f]{4,}\*/.*;", listing)
    products = [i for i, line in enumerate(lines) if "HMMA" in line]
    jumps = ((i, re.search(r"BRA.*`\((\.L_x_\d+)\)", line)) for i, line in enumerate(lines))
    loops = [range(lines.index(f"{jump[1]}:"), i + 1) for i, jump in jumps if jump]
    around = [loop for loop in loops if products[0] in loop and products[-1] in loop]
    return len(products) / sum(
        lines[i].endswith(";") for i in min(around, key=len, default=range(len(lines)))
    )


@cache
def _counted(source):
    return emulator.compile_kernel(source, "sm_90", counted=True)[:2]


def traffic(machine, step):
    """A step's bank conflicts, the bytes of global memory that it uses, and those of their sectors."""
    source, geometry = source_for(machine, step.work, Cache())
    (gpu := CudaDevice(0)).select()
    memory = {x.storage: gpu.allocate((x.storage.size,)) for x in step.tensors}
    counters = [
        emulator.counter(name, ctypes.c_double) for name in ("bank_conflicts", "used_bytes", "sector_bytes")
    ]
    for counter in counters:
        counter.value = 0
    gpu.load(nvrtc.Image(*_counted(source), geometry))(
        [memory[x.storage].pointer + 4 * x.offset for x in step.tensors]
    )
    return np.array([counter.value for counter in counters])


def audit(graph, arch, precision, verbose):
    executable = tvm.prepare(graph, Target(device="cuda", precision=precision, arch=arch))
    machine, steps = executable.key.machine, executable.steps[executable.signature.setup :]
    distinct = {step.work: step for step in steps}
    sources = [source_for(machine, kernel, Cache())[0] for kernel in distinct]
    with ThreadPoolExecutor() as pool:
        built = dict(zip(distinct, pool.map(partial(_compile, arch), sources), strict=True))
    counts = {kernel: traffic(machine, step) for kernel, step in distinct.items()}
    shares = {
        kernel: tensor_core_share(built[kernel][0]) for kernel in distinct if isinstance(kernel.kernel, Gemm)
    }
    for kernel, step in distinct.items() if verbose else ():
        conflicts, used, moved = counts[kernel]
        share = f"{shares[kernel]:.0%} for tensor cores" if kernel in shares else ""
        print(
            f"{step.origin} {type(kernel.kernel).__name__}: {conflicts:.0f} conflicts,",
            f"{used / moved:.0%} of {moved / 1e6:.1f} MB",
            share,
        )
    conflicts, used, moved = sum(counts[step.work] for step in steps)
    spread = ", ".join(f"{measure(shares.values()):.0%}" for measure in (min, median, max))
    return (
        sum(spilled_bytes(log) for *_, log in built.values()),
        round(conflicts),
        f"{used / moved:.1%}",
        spread,
    )


def _compile(arch, source):
    return nvrtc.compile_source(source, arch, "-Xptxas=-v")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("models", nargs="+", type=Model.parse, metavar="MODEL")
    parser.add_argument("--arch", nargs="+", default=["sm_80", "sm_89", "sm_90", "sm_120"])
    parser.add_argument("--precision", choices=("fp16", "tf32"), default="fp16")
    parser.add_argument("--verbose", action="store_true", help="print a line for each kernel")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        emulator.install(Path(folder))
        emulator.counter("sampled_blocks").value = SAMPLED_BLOCKS
        print(
            "| Net | GPU | Spilled bytes | Bank conflicts | Sectors' bytes used | Tensor cores' share |\n|"
            + "---|" * 6
        )
        for model in args.models:
            graph = model.net().lower().graph
            for arch in args.arch:
                print(
                    "|",
                    " | ".join(map(str, (model, arch, *audit(graph, arch, args.precision, args.verbose)))),
                    "|",
                    flush=True,
                )


if __name__ == "__main__":
    main()
