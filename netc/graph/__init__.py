"""The graph of primitives: what layers lower to, and all that back ends know."""

from netc.graph.dim import Dim
from netc.graph.graph import Graph, rewrite, walk
from netc.graph.value import Array, Primitive, Rules, Shape, Value, originating
from netc.graph.window import Window

__all__ = [
    "Array",
    "Dim",
    "Graph",
    "Primitive",
    "Rules",
    "Shape",
    "Value",
    "Window",
    "originating",
    "rewrite",
    "walk",
]
