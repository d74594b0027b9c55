"""Back ends: they take a graph of primitives, and know nothing of layers or of the schema."""

import importlib
import re
from collections.abc import Mapping
from typing import Protocol

from netc.backends.residence import Residence
from netc.errors import Error, check_choice
from netc.graph import Array, Graph

BACKENDS = "tvm", "onnxruntime"
PRECISIONS = "fp32", "tf32", "fp16"
_DLPACK_CUDA = 2


class Program(Protocol):
    """A compiled graph."""

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Give new arrays for the outputs, and update the variables.

        The caller has checked that the inputs are float32 arrays of the graph's shapes.
        """


def on_gpu(tensor: object) -> bool:
    """Whether this is a DLPack tensor on a GPU. Given any such input, a program's outputs are such too."""
    return hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] == _DLPACK_CUDA


def gpu_number(device: str) -> int | None:
    """Which GPU a device is, or None for the CPU."""
    if not (named := re.fullmatch(r"cpu|cuda(?::(\d{1,4}))?", device)):
        raise Error(f'there is no device called "{device}"', remedy="Choose cpu, cuda or cuda:N.")
    return None if device == "cpu" else int(named[1] or 0)


def check_precision(precision: str, backend: str, device: str) -> None:
    check_choice("precision", precision, PRECISIONS)
    if precision != "fp32" and device == "cpu":
        raise Error(f"the CPU computes in fp32, not {precision}", remedy="Use --device cuda.")
    if precision == "fp16" and backend != "tvm":
        remedy = "Use --backend tvm, or run a file from netc compile --precision fp16."
        raise Error("ONNX Runtime does not compute a float32 graph in fp16", remedy=remedy)


def build(
    graph: Graph,
    backend: str,
    device: str = "cpu",
    threads: int | None = None,
    precision: str = "fp32",
    residence: Residence | None = None,
) -> Program:
    """Simplify and compile a graph. With no count of `threads` it runs on all cores.

    On a GPU, variables stay in the `residence`. Without one, each run copies them there and back.
    """
    check_choice("back end", backend, BACKENDS)
    if threads is not None and threads < 1:
        raise Error(f"cannot run on {threads} threads", remedy="Ask for one or more.")
    check_precision(precision, backend, device)
    options = {} if gpu_number(device) is None else {"precision": precision, "residence": residence}
    module = importlib.import_module(f"{__name__}.{backend}")
    program: Program = module.build(graph, device, threads, **options)
    return program
