"""What a net for training tells of the net to deploy: its input's shape, and the blobs before its losses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from netc.graph import Shape
from netc.ir import Model, Weights
from netc.passes.filter_net import filter_net
from netc.proto.schema import TEST, LayerParameter, NetState

# Data layers with these words in their type give no single pictures, or declare their shapes.
_NO_PICTURES = "dummy", "hdf5", "memory", "video"
_LEARNING = "Convolution", "Deconvolution", "InnerProduct"


@dataclass(frozen=True)
class Deployment:
    """The first top of the first data layer, as one picture, and what the net predicts from it alone."""

    model: Model  # Not yet filtered, and with a data layer in this state.
    inputs: dict[str, Shape]
    predictions: Sequence[str]  # Empty if the net has a second input.
    labels: frozenset[str]  # The other tops of the data layers.


def deployment(model: Model, state: NetState) -> Deployment | None:
    """That of a net whose data layer tells its pictures' size."""
    if state.phase != TEST or not any(map(_reads_pictures, model.proto.layer)):
        return None
    model = _with_a_data_layer(model, state)
    layers = filter_net(model, state).proto.layer
    sources = [layer for layer in layers if _reads_pictures(layer)]
    if not sources or not (size := next(filter(all, _sizes(sources[0])), None)):
        return None
    picture, *labels = (top for layer in sources for top in layer.top)
    shape = 1, _channels(layers, sources[0], model.weights), *size
    return Deployment(model, {picture: shape}, _predictions(layers, picture, set(labels)), frozenset(labels))


def _reads_pictures(layer: LayerParameter) -> bool:
    kind = layer.type.lower()
    is_data = kind.endswith("data") and not any(word in kind for word in _NO_PICTURES)
    return is_data and bool(layer.top) and not layer.bottom


def _with_a_data_layer(model: Model, state: NetState) -> Model:
    """A net that has no source in this state gets its first data layer, as that of SSD's train.prototxt."""
    if not all(layer.bottom for layer in filter_net(model, state).proto.layer):
        return model
    model = model.with_layers(model.layers)
    first = next(filter(_reads_pictures, model.proto.layer))
    del first.include[:], first.exclude[:]
    return model


def _sizes(layer: LayerParameter) -> Iterator[Shape]:
    """The heights and widths that a data layer may give, the later steps first. 0 stands for none."""
    steps, dense, resize = (
        layer.transform_param,
        layer.dense_image_data_param,
        layer.transform_param.resize_param,
    )
    yield steps.crop_size, steps.crop_size
    yield steps.crop_h, steps.crop_w
    yield steps.crop_height, steps.crop_width
    yield dense.crop_height, dense.crop_width
    if resize.resize_mode != resize.FIT_SMALL_SIZE:
        yield resize.height, resize.width
    yield layer.image_data_param.new_height, layer.image_data_param.new_width
    yield dense.new_height, dense.new_width


def _channels(layers: Sequence[LayerParameter], source: LayerParameter, weights: Weights | None) -> int:
    """What the first convolution's weights take. Otherwise colour, unless the file denies it."""
    reader = next((layer for layer in layers if source.top[0] in layer.bottom), LayerParameter())
    stored = weights.blobs.get(reader.name, []) if weights else []
    if reader.type == "Convolution" and stored and stored[0].ndim == 4:
        return int(stored[0].shape[1]) * reader.convolution_param.group
    if len(means := source.transform_param.mean_value) > 1:
        return len(means)
    has_colour = source.image_data_param.is_color and source.dense_image_data_param.is_color
    return 3 if has_colour and not source.transform_param.force_gray else 1


def _predictions(layers: Sequence[LayerParameter], picture: str, labels: set[str]) -> tuple[str, ...]:
    """The blobs that depend on the picture, and that only losses and layers with labels read, if any do.

    There are none if weights act on what seemed a label. That is a second input, as of a Siamese net.
    """
    seeing, unread, supervised = {picture}, set[str](), set(labels)
    for layer in layers:
        if supervised.intersection(layer.bottom) and layer.type in _LEARNING:
            return ()
        judges = "Loss" in layer.type or any(layer.loss_weight) or layer.type == "HDF5Output"
        if judges or supervised.intersection(layer.bottom):
            supervised.update(layer.top)
        elif seeing.intersection(layer.bottom):
            seeing.update(layer.top)
            unread = unread.difference(layer.bottom).union(layer.top)
    return tuple(sorted(unread - supervised - {picture}))
