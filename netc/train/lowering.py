"""Nets lowered for training: onto another net's arrays, and with their loss as an output."""

from dataclasses import replace

from netc import passes
from netc.graph import Graph, Shape
from netc.ir import Model
from netc.layers import Lowered, lower
from netc.layers.parameters import Blobs

OBJECTIVE = "solver objective"


def in_phase(model: Model, phase: str) -> Model:
    """After the passes, with no stage and no level."""
    return passes.prepare(model, passes.net_state(model, phase, (), 0))


def lower_sharing(
    model: Model, blobs: Blobs, shapes: dict[str, Shape], seed: int, trainable: bool = True
) -> Lowered:
    """Lower a net onto arrays that another owns, which must fit it."""
    return lower(replace(model, weights=None), shapes, trainable=trainable, shared=blobs, seed=seed)


def with_objective(lowered: Lowered) -> Graph:
    return replace(lowered.graph, outputs={**lowered.graph.outputs, OBJECTIVE: lowered.objective})
