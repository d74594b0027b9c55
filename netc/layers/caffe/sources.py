"""Layers without bottoms or without tops: where blobs enter a net, and where they end."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from netc.graph import Shape, Value, ops
from netc.layers.fillers import fill
from netc.layers.layer import Layer
from netc.layers.registry import at_least, lowers
from netc.proto.schema import FillerParameter, LayerParameter

T = TypeVar("T")


def _per_top(layer: Layer, field: str, entries: Sequence[T]) -> list[T]:
    count = len(layer.proto.top)
    if len(entries) not in (1, count):
        cause = f"has {len(entries)} entries of {field} for {count} top(s)"
        raise layer.error(cause, field, "Give one for all tops, or one for each.")
    return list(entries) * count if len(entries) == 1 else list(entries)


@lowers("Input")
def input(layer: Layer) -> list[Value]:
    """Inputs with declared shapes."""
    written = [tuple(shape.dim) for shape in layer.proto.input_param.shape]
    shapes = _per_top(layer, "input_param.shape", written or [None])
    return [layer.input(top, shape) for top, shape in zip(layer.proto.top, shapes, strict=True)]


@lowers("Data", "ImageData", "WindowData", "MemoryData")
def labelled_data(layer: Layer) -> list[Value]:
    """Pictures and their labels, as inputs. Only MemoryData declares a shape."""
    if not layer.proto.top:
        return []
    pictures, *labels = layer.proto.top
    memory = layer.proto.memory_data_param
    declared = memory.batch_size, memory.channels, memory.height, memory.width
    x = layer.input(pictures, declared if layer.proto.type == "MemoryData" else None)
    return [x, *(layer.input(name, None if i else x.shape[:1]) for i, name in enumerate(labels))]


@lowers("HDF5Data", "AnnotatedData", "DenseImageData")
def named_data(layer: Layer) -> list[Value]:
    """One input for each top."""
    return [layer.input(top) for top in layer.proto.top]


def dummy_shapes(layer: LayerParameter) -> list[Shape]:
    """The shapes that a DummyData layer declares: one for all tops, or one for each."""
    param = layer.dummy_data_param
    if not param.num:
        return [tuple(shape.dim) for shape in param.shape]
    columns = param.num, param.channels, param.height, param.width
    count = max(map(len, columns))
    return list(zip(*([*sizes] * (count if len(sizes) == 1 else 1) for sizes in columns), strict=False))


@lowers("DummyData")
def dummy_data(layer: Layer) -> list[Value]:
    """Constants, or noise that is drawn anew on each run. In a net with no other input, inputs."""
    param = layer.proto.dummy_data_param
    shapes = _per_top(layer, "dummy_data_param.shape", dummy_shapes(layer.proto))
    fillers = _per_top(layer, "dummy_data_param.data_filler", param.data_filler or [FillerParameter()])

    def top(name: str, shape: Shape, filler: FillerParameter) -> Value:
        if layer.is_fed(name):
            return layer.input(name, shape)
        layer.check_blob(shape)
        if filler.type == "uniform":
            return layer.noise(shape) * (filler.max - filler.min) + filler.min
        if filler.type == "gaussian" and filler.sparse < 0:
            return layer.noise(shape, normal=True) * filler.std + filler.mean
        draw = partial(fill, filler, lambda: layer.rng, shape)
        first = draw()
        return ops.as_value(first) if filler.type == "constant" else ops.host(function=draw, shape=shape)

    return list(map(top, layer.proto.top, shapes, fillers))


@lowers("Parameter")
def parameter(layer: Layer) -> Value:
    """A learned blob, as a top."""
    return layer.blob(layer.proto.parameter_param.shape.dim)


@lowers("ContinuationIndicator")
def continuation_indicator(layer: Layer, *_: Value) -> Value:
    """The `cont` of sequences that all start at step 0 (warpctc-caffe)."""
    shape = tuple(
        layer.positive(f"continuation_indicator_param.{key}") for key in ("time_step", "batch_size")
    )
    layer.check_blob(shape)
    return ops.broadcast(ops.iota(length=shape[0]).reshape(-1, 1) > 0, shape=shape)


@lowers("Silence", bottoms=at_least(1))
def silence(layer: Layer, *_: Value) -> list[Value]:
    """Keeps its bottoms from being outputs."""
    return []


@lowers("HDF5Output", bottoms=at_least(1))
def hdf5_output(layer: Layer, *_: Value) -> list[Value]:
    """Refused, unless it is cut away: a model does not choose files to write."""
    remedy = "Remove it, and its bottoms become outputs. Or name them with --blob."
    raise layer.error("would write a file, which netc leaves to the caller", remedy=remedy)
