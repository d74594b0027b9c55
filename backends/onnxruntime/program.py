"""A graph as a row of steps: sessions, and between them the functions that run in Python."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from netc.backends.onnxruntime.session import Session
from netc.graph import Array, Dim, Graph, Value, ops
from netc.graph.dim import symbols

OPSET = 17
Known = dict[Value, Array]


class Program:
    def __init__(self, graph: Graph, steps: list[Callable[[Known], None]]) -> None:
        self._graph, self._steps = graph, steps
        self._stored = {v: v.array for v in graph.values if v.op is ops.variable}
        self._stored |= {v: v.array for v in graph.results if v.op is ops.constant}
        # No session gives these afresh, and an update may overwrite them.
        self._borrowed = {v for v in graph.results if v.op in _OUTSIDE}

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        known = self._stored | {value: inputs[name] for name, value in self._graph.inputs.items()}
        for step in self._steps:
            step(known)
        known |= {value: known[value].copy() for value in self._borrowed}
        for variable, value in self._graph.updates.items():
            variable.array[...] = known[value]
        outputs: dict[str, Array] = {}
        for name, value in self._graph.outputs.items():
            outputs[name] = known[value] if self._graph.uses[value] == 1 else known[value].copy()
        return outputs


_OUTSIDE = ops.input, ops.constant, ops.variable, ops.host


def build(graph: Graph, device: str, threads: int | None) -> Program:
    rounds = _rounds(graph)
    members: dict[int, list[Value]] = defaultdict(list)
    for value in graph.values:
        members[rounds[value]].append(value)
    wanted = {*graph.results}
    for value in graph.values:
        wanted.update(x for x in value.inputs if value.op is ops.host or rounds[x] < rounds[value])
    # Any later step may need a size that only these tell.
    telling = [*graph.inputs.values(), *(v for v in graph.values if "count" in v.attrs or v.op is ops.host)]
    telling = [v for v in telling if any(isinstance(size, Dim) for size in v.shape)]
    wanted.update(telling)

    steps = []
    for round in sorted(members):
        steps += [_call(value) for value in members[round] if value.op is ops.host]
        values = [value for value in members[round] if value.op not in _OUTSIDE]
        if results := [value for value in values if value in wanted]:
            given = [
                v
                for v in telling
                if rounds.get(v, 0) < round or (v.op in _OUTSIDE and rounds.get(v, 0) == round)
            ]
            steps.append(_session(values, given, results, device, threads))
    return Program(graph, steps)


def _rounds(graph: Graph) -> dict[Value, int]:
    """A round calls its host functions and then runs its session. Each value takes the first it can."""
    rounds: dict[Value, int] = {}
    settled: dict[str, int] = {}
    for value in graph.values:
        waits = value.op is ops.host
        after = [rounds[x] + (waits and x.op not in _OUTSIDE) for x in value.inputs]
        if settled:
            after += [settled.get(name, 0) for name in symbols(tuple(value.attrs.values()))]
        rounds[value] = max(after, default=0)
        if "count" in value.attrs:
            settled[value.attrs["count"].name] = rounds[value]
    return rounds


def _call(value: Value) -> Callable[[Known], None]:
    def step(known: Known) -> None:
        arrays = (x.array if x.op is ops.constant else known[x] for x in value.inputs)
        known[value] = np.asarray(value.attrs["function"](*arrays), np.float32)

    return step


def _session(
    values: list[Value], given: list[Value], results: list[Value], device: str, threads: int | None
) -> Callable[[Known], None]:
    """A step that works out `results` through `values`, from what those read and what is `given`."""
    from netc.backends.onnx import Style, convert  # Slow to import, and a finished file does without.

    inside = set(values)
    read = (x for value in values for x in value.inputs if x not in inside and x.op is not ops.constant)
    feeds = {f"x{i}": value for i, value in enumerate(dict.fromkeys([*given, *read]))}
    new = {value: ops.input(name=name, shape=value.shape) for name, value in feeds.items()}
    for value in values:
        new[value] = value.with_inputs(*(new.get(x, x) for x in value.inputs))
    piece = Graph({k: new[v] for k, v in feeds.items()}, {f"y{i}": new[v] for i, v in enumerate(results)})

    # The weights go in as arrays, which saves encoding them and has no limit of 2 GB.
    file = convert(piece, Style(OPSET))
    weights = {name: file.array(name) for name in file.large}
    model = file.proto({name: {"location": "memory"} for name in weights})
    session = Session(model.SerializeToString(), device, threads, weights)

    def step(known: Known) -> None:
        arrays = session.run({name: known[value] for name, value in feeds.items()})
        known.update(zip(results, arrays.values(), strict=True))

    return step
