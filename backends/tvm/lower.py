"""From a graph to a schedule: where each value lies in memory, and which kernels put it there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from netc.backends.tvm import cpu, cuda, moves, windows
from netc.backends.tvm.bounds import fill_up
from netc.backends.tvm.cpu.batches import split_batch
from netc.backends.tvm.cpu.convolution import merge_narrow_groups
from netc.backends.tvm.cpu.suppression import Survivors, spell_out_suppress, survivors
from netc.backends.tvm.decompose import decompose
from netc.backends.tvm.formula import Apply, Formula, Lookup, Read, Result, Term
from netc.backends.tvm.fusion import REDUCTIONS, Group, fuse, on_host, readers_of
from netc.backends.tvm.machine import Machine
from netc.backends.tvm.memory import update_in_place
from netc.backends.tvm.schedule import Host, Schedule
from netc.backends.tvm.tensor import Tensor, channels_last
from netc.graph import Graph, Primitive, Rules, Shape, Value, Window, ops, rewrite
from netc.graph.dim import symbols
from netc.graph.simplify import tidy

Order = Sequence[int] | None

rules = Rules()


def lower(graph: Graph, machine: Machine) -> Schedule:
    graph = tidy(graph)
    if machine.gpu:
        return Lowering(decompose(fill_up(graph)), Schedule(machine, cuda)).run()
    graph = fill_up(rewrite(graph, spell_out_suppress, partial(merge_narrow_groups, machine.lanes)))
    return Lowering(split_batch(decompose(graph), machine), Schedule(machine, cpu)).run()


class Lowering:
    def __init__(self, graph: Graph, schedule: Schedule) -> None:
        self.graph, self.schedule, self.readers = graph, schedule, readers_of(graph)
        self.device = schedule.device
        self.updates = set(graph.updates.values())
        self.tensors: dict[Value, Tensor] = {}
        self.homes: dict[Value, Tensor] = {}

    def run(self) -> Schedule:
        graph, schedule = self.graph, self.schedule
        schedule.inputs = {name: Tensor.new(x.shape, port=True) for name, x in graph.inputs.items()}
        self.tensors = {graph.inputs[name]: tensor for name, tensor in schedule.inputs.items()}
        static = {name: y for name, y in graph.outputs.items() if not symbols(y.shape)}
        ports = {name: Tensor.new(y.shape, port=True) for name, y in static.items()}
        drafts = {variable: Tensor.new(variable.shape) for variable in graph.updates}
        results = [(static[name], port) for name, port in ports.items()]
        results += [(graph.updates[variable], draft) for variable, draft in drafts.items()]
        self.homes = dict(results)

        for value, group in fuse(graph).items():
            schedule.origin = (*group.anchors, value)[0].origin
            if on_host(value):
                self.leave_to_numpy(value)
            elif value.op is not ops.input:
                self.tensors[value] = self.compute(value, group)
        for value, tensor in results:
            moves.copy(schedule, self.tensors[value], tensor)
        for variable in graph.updates.keys() - self.tensors.keys():
            self.tensors[variable] = Tensor.of(variable.array, constant=False)
        update_in_place(schedule, [(draft, self.tensors[variable]) for variable, draft in drafts.items()])
        schedule.outputs = {name: ports.get(name, y) for name, y in graph.outputs.items()}
        return schedule

    def leave_to_numpy(self, value: Value) -> None:
        if not symbols(value.shape):
            self.tensors[value] = Tensor.new(value.shape)
        reads = tuple((x, self.tensors[x]) for x in value.inputs if x in self.tensors)
        self.schedule.add(Host(value, reads, self.tensors.get(value)))

    def compute(self, value: Value, group: Group) -> Tensor:
        if value.op in REDUCTIONS:
            (x,) = value.inputs
            formula = self.formula(x, group)
            out = self.place(value, _natural_order(formula))
            self.device.reduce(
                self.schedule, REDUCTIONS[value.op], replace(formula, out=out.broadcast(x.shape))
            )
            return out
        if not (group.members or group.anchors):
            tensor: Tensor = rules[value.op](
                self, value, *(self.tensors[x] for x in value.inputs), **value.attrs
            )
            return tensor
        formula = self.formula(value, group)
        if not group.anchors:
            formula = replace(formula, out=self.place(value, _natural_order(formula)))
            self.device.elementwise(self.schedule, formula)
            return formula.out
        formula = replace(formula, out=self.place(value, channels_last(value.rank), strict=True))
        anchor, pool = group.anchors[0], {"pool": 2} if group.anchors[1:] else {}
        kernels: dict[Primitive[...], Callable[..., None]] = {
            ops.conv: self.device.conv,
            ops.conv_transpose: windows.conv_transpose,
            ops.matmul: self.device.matmul,
            ops.max_pool: self.device.max_pool,
        }
        kernels[anchor.op](
            self.schedule, formula, *(self.tensors[x] for x in anchor.inputs), **anchor.attrs, **pool
        )
        return formula.out

    def formula(self, value: Value, group: Group) -> Formula:
        """The group's arithmetic up to `value`, with its `out` still to be placed."""
        operands: list[Tensor] = []
        terms: dict[Value, Term] = dict.fromkeys(group.anchors[-1:], Result())

        def term(x: Value) -> int:
            if x not in terms and x.op is ops.constant and x.size == 1:
                terms[x] = float(x.array.item())
            elif x not in terms:
                terms[x] = Read(len(operands))
                operands.append(self.tensors[x].broadcast(value.shape))
            return list(terms).index(x)

        for member in group.members:
            terms[member] = Apply(member.op, tuple(map(term, member.inputs)), tuple(member.attrs.items()))
        term(value)
        return Formula(Tensor.new(value.shape), tuple(operands), tuple(terms.values()))

    def place(self, value: Value, order: Order, strict: bool = False, depth: int = 0) -> Tensor:
        """Where to write a value, whose axes would best nest in that `order`.

        If it is to be copied into a concatenation, a border or a result, it is written there at once.
        A `strict` kernel does so only if the innermost axis is the same.
        """
        home = self.home(value, order, depth)
        innermost = [axis for axis in order or range(value.rank) if value.shape[axis] > 1 or strict][-1:]
        fits = home and all(map(home.is_dense_along, innermost))
        unread = self.graph.uses[value] == 1 or value in self.updates
        return home if home and (fits or (unread and not strict)) else Tensor.new(value.shape, order)

    def whole(self, value: Value, order: Order, depth: int = 0) -> Tensor:
        """The place of a value that is written in parts, as the first of them settled it."""
        if value not in self.tensors:
            self.tensors[value] = self.place(value, order, strict=order is not None, depth=depth)
        return self.tensors[value]

    def home(self, value: Value, order: Order, depth: int) -> Tensor | None:
        if value in self.homes or depth > 100:
            return self.homes.get(value)
        for reader in self.readers[value]:
            match reader:
                case _ if on_host(reader):
                    continue
                case Value(ops.concat, parts, {"axis": axis}):
                    start = sum(part.shape[axis] for part in parts[: parts.index(value)])
                    return self.whole(reader, order, depth + 1).slice(axis, start, value.shape[axis])
                case Value(ops.pad, _, {"before": before}):
                    whole = self.whole(reader, order, depth + 1)
                    return whole.restrided(value.shape, whole.strides, whole.at(*before) - whole.offset)
                case Value(ops.reshape) if outer := self.home(reader, None, depth + 1):
                    return outer.reshape(value.shape)
                case Value(ops.transpose, _, {"order": axes}) if outer := self.home(reader, None, depth + 1):
                    return outer.transpose(*map(axes.index, range(value.rank)))
        return None


def _natural_order(formula: Formula) -> Order:
    """The order of the fullest operand. Among equals, one that is not row-major came from a convolution."""
    plain = Tensor.new(formula.shape)
    fullest = max(
        formula.operands, key=lambda t: (sum(map(bool, t.strides)), t.order != plain.order), default=plain
    )
    return fullest.order if sum(map(bool, fullest.strides)) == sum(map(bool, plain.strides)) else None


rules(ops.constant)(lambda self, value, array: Tensor.of(array))
rules(ops.variable)(lambda self, value, array: Tensor.of(array, constant=False))
rules(ops.transpose)(lambda self, value, x, order: x.transpose(*order))
rules(ops.broadcast)(lambda self, value, x, shape: x.broadcast(shape))
rules(ops.slice)(lambda self, value, x, **attrs: x.slice(**attrs))


@rules(ops.reshape)
def _reshape(self: Lowering, value: Value, x: Tensor, *, shape: Shape) -> Tensor:
    if view := x.reshape(shape):
        return view
    out = self.place(value, None)
    if target := out.reshape(x.shape):
        moves.copy(self.schedule, x, target)
        return out
    return moves.dense(self.schedule, x).restrided(shape, Tensor.new(shape).strides)


@rules(ops.concat)
def _concat(self: Lowering, value: Value, *parts: Tensor, axis: int) -> Tensor:
    out, start = self.whole(value, max(parts, key=lambda part: part.size).order), 0
    for part in parts:
        moves.copy(self.schedule, part, out.slice(axis, start, part.shape[axis]))
        start += part.shape[axis]
    return out


@rules(ops.pad)
def _pad(
    self: Lowering, value: Value, x: Tensor, *, before: Shape, after: Shape, fill: float = 0.0
) -> Tensor:
    out = self.whole(value, x.order)
    moves.copy(self.schedule, x, moves.fill_border(self.schedule, out, before, x.shape, fill))
    return out


@rules(ops.upsample)
def _upsample(self: Lowering, value: Value, x: Tensor, *, factors: Shape) -> Tensor:
    out = blocks = self.place(value, x.order)
    for axis in reversed(range(x.rank)):
        blocks, x = blocks.split(axis, x.shape[axis], factors[axis]), x.split(axis, x.shape[axis], 1)
    moves.copy(self.schedule, x, blocks)
    return out


@rules(ops.take, ops.take_along)
def _take(self: Lowering, value: Value, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    lookup = Lookup(x.strides[axis], x.shape[axis])
    out = self.place(value, x.order if value.rank == x.rank else None)
    if value.op is ops.take:
        x = x.slice(axis, 0, 1).split(axis, *[1] * indices.rank)
        after = value.rank - axis - indices.rank
        indices = indices.restrided(indices.shape + (1,) * after, indices.strides + (0,) * after)
    else:
        x = x.slice(axis, 0, 1)
    self.device.elementwise(
        self.schedule, Formula(out, (x.broadcast(out.shape), indices.broadcast(out.shape)), (lookup,))
    )
    return out


@rules(ops.scatter_add)
def _scatter_add(
    self: Lowering, value: Value, x: Tensor, indices: Tensor, *, axis: int, length: int
) -> Tensor:
    out = Tensor.new(value.shape, x.order)
    moves.fill(self.schedule, out, 0.0)
    order = *(other for other in x.order if other != axis), axis
    self.schedule.add(moves.Scatter(*(tensor.transpose(*order) for tensor in (x, indices, out))))
    return out


@rules(survivors)
def _survivors(
    self: Lowering, value: Value, boxes: Tensor, scores: Tensor, *, overlap: float, above: float, most: int
) -> Tensor:
    out, left = Tensor.new(value.shape), Tensor.private(scores.shape[2:])
    boxes = boxes if boxes.is_dense_along(2) else moves.dense(self.schedule, boxes)
    self.schedule.add(Survivors(boxes, scores, out, left, overlap, above))
    return out


@rules(ops.max_pool_indices)
def _max_pool_indices(self: Lowering, value: Value, x: Tensor, *, window: Window) -> Tensor:
    out = self.place(value, channels_last(value.rank), strict=True)
    self.device.max_pool_indices(self.schedule, out, x, window=window)
    return out


@rules(ops.max_pool_gradient)
def _max_pool_gradient(self: Lowering, value: Value, dy: Tensor, x: Tensor, *, window: Window) -> Tensor:
    out = self.place(value, channels_last(value.rank), strict=True)
    self.device.max_pool_gradient(self.schedule, out, dy, x, window=window)
    return out


@rules(ops.conv_weight_gradient)
def _conv_weight_gradient(self: Lowering, value: Value, x: Tensor, dy: Tensor, **attrs: Any) -> Tensor:
    out = Tensor.new(value.shape, [*range(1, value.rank), 0])
    self.device.conv_weight_gradient(self.schedule, out, x, dy, **attrs)
    return out
