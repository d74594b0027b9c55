"""Back ends: they take a graph of primitives, and know nothing of layers or of the schema."""

import importlib
from collections.abc import Mapping
from typing import Protocol

from netc.errors import Error, did_you_mean
from netc.graph import Array, Graph
from netc.graph.simplify import simplify

BACKENDS = "tvm", "onnxruntime"


class Program(Protocol):
    """A compiled graph."""

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Give new arrays for the outputs, and update the variables.

        The caller has checked that the inputs are float32 arrays of the graph's shapes.
        """


def build(graph: Graph, backend: str, device: str = "cpu", threads: int | None = None) -> Program:
    """Simplify and compile a graph. With no count of `threads` it runs on all cores."""
    if backend not in BACKENDS:
        remedy = did_you_mean(backend, BACKENDS) or f"Choose one of {', '.join(BACKENDS)}."
        raise Error(f'there is no back end called "{backend}"', remedy=remedy)
    if threads is not None and threads < 1:
        raise Error(f"cannot run on {threads} threads", remedy="Ask for one or more.")
    program: Program = importlib.import_module(f"{__name__}.{backend}").build(
        simplify(graph), device, threads
    )
    return program
