"""From a net to a graph: each layer in turn, as Caffe's forward pass takes them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from netc.errors import Error, Location, did_you_mean, refuse, warn
from netc.graph import Array, Graph, Value, ops, originating
from netc.graph.dim import NamedShapes
from netc.heads import Head
from netc.ir import Model
from netc.layers.caffe.sources import named_data
from netc.layers.inputs import Inputs
from netc.layers.layer import Context, Layer, States, Streams
from netc.layers.memory import Memory
from netc.layers.own_types import PREFIX
from netc.layers.parameters import Blobs, Loading, Parameter, Store
from netc.layers.registry import FINDERS, REGISTRY, Function, Lowering, at_least, type_of
from netc.passes import dataflow


@dataclass(frozen=True)
class Lowered:
    """A net as a graph, with what inspecting and training it need. `parameters` has each shared one once."""

    graph: Graph
    layers: list[Layer]
    parameters: list[Parameter]
    loading: Loading

    @property
    def trained(self) -> bool:
        """False if some blob has only its initial values."""
        return self.loading.lack is None

    @property
    def head(self) -> Head:
        """That of the layers which the outputs need."""
        return Head(layer.proto for layer in self.layers)

    def warn_if_untrained(self) -> None:
        if lack := self.loading.lack:
            warn(f"{lack.cause}, so the result is untrained", lack.where, lack.remedy)

    def refuse_untrained(self) -> None:
        if self.loading.lack:
            raise self.loading.lack

    @cached_property
    def named(self) -> dict[str, list[Layer]]:
        """The layers of each name."""
        named = defaultdict(list)
        for layer in self.layers:
            named[layer.name].append(layer)
        return dict(named)

    @property
    def blobs(self) -> dict[str, list[Array]]:
        """The arrays of each layer that has any. In a trainable net, runs change these very arrays."""
        blobs: dict[str, list[Array]] = {}
        for layer in self.layers:
            if layer.parameters:
                blobs.setdefault(layer.name, list(layer.arrays))
        return blobs

    @property
    def loss_weights(self) -> dict[str, float]:
        pairs = (pair for x in self.layers for pair in zip(x.proto.top, x.loss_weights, strict=False))
        return {top: weight for top, weight in pairs if weight}

    @property
    def objective(self) -> Value:
        """The sum over all tops of their loss weight times their elements: a scalar."""
        terms = []
        for layer in self.layers:
            with originating(layer.name):
                for top, weight in zip(layer.tops, layer.loss_weights, strict=True):
                    if weight:
                        terms.append(ops.reduce_sum(top.reshape(-1), axes=(0,)).reshape() * weight)
        return sum(terms[1:], terms[0]) if terms else ops.as_value(0)


@dataclass(frozen=True)
class Part:
    """Consecutive layers of a net that runs piece by piece.

    The blobs that they take from earlier layers are inputs. Each top is a value of its own, and so has a
    gradient of its own. `meanings` replace those of some layers' types, by the layer's index.
    """

    indices: range
    streams: Streams | None = None
    meanings: Mapping[int, Function] = field(default_factory=dict)


def lower(
    model: Model,
    inputs: NamedShapes | None = None,
    outputs: Sequence[str] | None = None,
    *,
    trainable: bool = False,
    shared: Blobs | None = None,
    partial: bool = False,
    stateful: bool = True,
    states: States | None = None,
    blank: bool = False,
    seed: int = 0,
    part: Part | None = None,
) -> Lowered:
    """Lower the layers that `outputs` need or, with none named, all layers.

    inputs: shapes that replace the file's. A string names a dynamic size.
    trainable: make the blobs variables, not constants.
    shared: another lowering's `blobs`, to use in place of the model's weights without a copy.
    partial: only list the weights that are missing or do not fit, as a start for training does.
    stateful: let recurrent layers keep their state from run to run.
    states: where they keep it, for lowerings that are to share it. Its sizes cannot be dynamic.
    blank: draw no initial values, since only shapes are wanted.
    part: lower these layers alone. All their tops are outputs.
    """
    protos, inputs = list(model.proto.layer), inputs or {}
    owners = dataflow.storage(protos)
    _check_names(model, "blob", outputs or (), owners)
    sources = {top for proto in protos if not proto.bottom for top in proto.top}
    _check_names(model, "input", inputs, owners if part else sources)
    if part:
        kept, needed = list(part.indices), set(owners)
        outputs = [top for index in kept for top in protos[index].top]
    elif outputs:
        kept, needed = dataflow.cut(protos, outputs)
    else:
        kept, needed = list(range(len(protos))), set(owners)

    def count_drawn() -> int:
        return lower(model, inputs, outputs, shared=shared, partial=True, blank=True, part=part).loading.drawn

    store = Store(model, kept, shared, trainable, blank, partial, count_drawn)
    context = Context(
        model, Inputs(inputs, needed), store, stateful, states, seed, part.streams if part else None
    )
    layers = [Layer(context, index) for index in kept]
    memory, calibration = Memory(owners), model.calibration
    for layer, lowering in zip(layers, _lowerings(layers, part.meanings if part else {}), strict=True):
        for bottom in layer.proto.bottom:
            if bottom not in memory:
                memory.enter(bottom, layer.input(bottom))
        with originating(layer.name):
            bottoms = [memory.read(bottom) for bottom in layer.proto.bottom]
            _apply(lowering, layer, calibration.as_read_by(layer.name, bottoms))
            layer.tops = calibration.as_written_by(layer.proto, layer.tops)
            if part:
                layer.tops = tuple(ops.with_gradient(top, top) for top in layer.tops)
        memory.write(layer.proto, layer.tops)
        store.account(layer)

    made, cut_away = context.inputs.values, sources - needed
    _check_names(model, "input", inputs, {*made, *cut_away})
    store.finish(layers)
    used = {name: value for name, value in made.items() if name not in cut_away}
    names = outputs if part else outputs or dataflow.default_outputs(protos)
    results = {name: memory.read(name) for name in names or ()}
    graph = Graph(used, results, context.updates)
    return Lowered(graph, layers, store.parameters, store.loading)


def _check_names(model: Model, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            remedy = did_you_mean(name, known) or f"Its {kind}s include {', '.join(sorted(known)[:10])}."
            raise Error(f'the net has no {kind} called "{name}"', Location(model.file), remedy)


def _lowerings(layers: Sequence[Layer], meanings: Mapping[int, Function]) -> list[Lowering]:
    """The meaning of each layer, or one error for each type that has none."""
    lowerings, unknown = [], defaultdict(list)
    for layer in layers:
        if layer.is_replaced:
            layer.unread.clear()
        if layer.index in meanings:
            lowerings.append(Lowering(meanings[layer.index], at_least(0), loss=False))
        elif lowering := REGISTRY.get(type_of(layer.proto)):
            lowerings.append(lowering)
        elif layer.is_replaced:
            lowerings.append(Lowering(named_data, range(1), loss=False))
        elif found := next(filter(None, (find(layer.proto) for find in FINDERS)), None):
            lowerings.append(Lowering(found, at_least(0), loss=False))
        else:
            unknown[type_of(layer.proto)].append(layer)
    refuse(_unsupported(kind, *alike) for kind, alike in unknown.items())
    return lowerings


def _unsupported(kind: str, layer: Layer, *others: Layer) -> Error:
    more = f" (and so have {len(others)} more)" if others else ""
    if layer.proto.bottom:
        remedy = "Add it with a plug-in. Or cut the net before it with --blob."
    else:
        remedy = "Add it with a plug-in. Or make its tops inputs with --shape."
    cause = f'layer "{layer.name}" has the type "{kind}"{more}, which netc does not support'
    # Forks' layers have names much like others', so only a slip of the pen gets a hint.
    fitting = (
        name
        for name, x in REGISTRY.items()
        if len(layer.proto.bottom) in x.bottoms and not name.startswith(PREFIX)
    )
    hint = did_you_mean(kind, fitting, slips=1)
    return Error(cause, layer.origin.of("type"), f"{hint} {remedy}".strip())


def _apply(lowering: Lowering, layer: Layer, bottoms: list[Value]) -> None:
    """Lower one layer, and leave its bottoms, tops and loss weights in it."""
    proto = layer.proto
    if len(bottoms) not in lowering.bottoms:
        raise layer.error(f"has {len(bottoms)} bottom(s), but takes {lowering.bottoms_in_words}", "bottom")
    if len(proto.propagate_down) not in (0, len(bottoms)):
        cause = f"has {len(proto.propagate_down)} values of propagate_down for {len(bottoms)} bottom(s)"
        raise layer.error(cause, "propagate_down", "Give one for each bottom.")
    flows = proto.propagate_down or [True] * len(bottoms)
    layer.bottoms = tuple(x if flow else ops.stop_gradient(x) for x, flow in zip(bottoms, flows, strict=True))

    try:
        result = lowering.function(layer, *layer.bottoms)
    except MemoryError:
        raise layer.error("needs more memory than there is") from None
    except Error as error:
        if error.where:
            raise
        raise Error(f"in {layer}, {error.cause}", layer.origin.where, error.remedy) from None
    if layer.unread:
        refuse(layer.error(f"has no field {path}", path) for path in sorted(layer.unread))

    tops = (result,) if isinstance(result, Value) else tuple(result)
    if len(proto.top) > len(tops):
        raise layer.error(f"has {len(proto.top)} top(s), but gives {len(tops)}", "top")
    layer.tops = tops[: max(len(proto.top), lowering.loss)]
    for top in layer.tops:
        layer.check_size(top.shape)

    implied = (float(lowering.loss and index == 0) for index in range(len(layer.tops)))
    layer.loss_weights = tuple(proto.loss_weight or implied)
    if len(layer.loss_weights) != len(layer.tops):
        cause = f"has {len(proto.loss_weight)} values of loss_weight for {len(layer.tops)} top(s)"
        raise layer.error(cause, "loss_weight", "Give one for each top.")
