"""Older spellings of a net, brought to today's, as Caffe's upgrade_proto.cpp does."""

from collections.abc import Iterator, MutableSequence
from dataclasses import replace
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from netc.errors import Error, warn
from netc.ir import Origin
from netc.proto.schema import BlobShape, LayerParameter, NetParameter, V1LayerParameter

_Located = tuple[LayerParameter, Origin]

# V1's enum names, and V0's lower-case ones, are these but for case and underscores.
_TYPES = (
    "AbsVal Accuracy ArgMax BN BNLL Concat ContrastiveLoss Convolution Crop Data Deconvolution Dropout "
    "DummyData Eltwise EuclideanLoss Exp Flatten HDF5Data HDF5Output HingeLoss Im2col ImageData "
    "InfogainLoss InnerProduct Interp LRN MemoryData MultinomialLogisticLoss MVN Pooling Power ReLU Sigmoid "
    "SigmoidCrossEntropyLoss Silence Slice Softmax Split TanH Threshold Unpooling WindowData"
)
_SPELLINGS = {name.lower(): name for name in _TYPES.split()} | {
    "conv": "Convolution",
    "pool": "Pooling",
    "images": "ImageData",
    "softmaxloss": "SoftmaxWithLoss",
}
_MESSAGES = {
    "Concat": "concat_param",
    "Convolution": "convolution_param",
    "Data": "data_param",
    "Dropout": "dropout_param",
    "HDF5Data": "hdf5_data_param",
    "ImageData": "image_data_param",
    "InfogainLoss": "infogain_loss_param",
    "InnerProduct": "inner_product_param",
    "LRN": "lrn_param",
    "Pooling": "pooling_param",
    "WindowData": "window_data_param",
}
_V0_NAMES = {
    "batchsize": "batch_size",
    "biasterm": "bias_term",
    "cropsize": "crop_size",
    "kernelsize": "kernel_size",
    "meanfile": "mean_file",
    "shuffle_images": "shuffle",
}
_TRANSFORMS = "scale", "mean_file", "crop_size", "mirror"
_PARAM_LISTS = {
    "param": "name",
    "blob_share_mode": "share_mode",
    "blobs_lr": "lr_mult",
    "weight_decay": "decay_mult",
}


def upgraded_layers(net: NetParameter, origin: Origin) -> list[_Located]:
    """The net's layers in today's form, led by an Input layer if it declares inputs the old way."""
    if net.layer and net.layers:
        remedy = 'Write every layer in the new form: layer { type: "ReLU" ... }.'
        raise Error("this net mixes layer with the older layers", origin.of("layers"), remedy)
    layers = list(zip(net.layer, origin.parts.get("layer", ()), strict=True))
    old = zip(net.layers, origin.parts.get("layers", ()), strict=True)
    layers += _fold_padding([_modern(*layer) for layer in old])
    for layer, _ in layers:
        # Old files list BatchNorm's three blobs to stop the solver from changing them.
        if layer.type == "BatchNorm" and len(layer.param) == 3:
            for spec in layer.param:
                spec.lr_mult = spec.decay_mult = 0
    read = {bottom for layer, _ in layers for bottom in layer.bottom}
    made = {top for layer, _ in layers for top in layer.top if top not in layer.bottom}
    return [*_input_layer(net, origin, read - made), *layers]


def _input_layer(net: NetParameter, origin: Origin, wanted: set[str]) -> Iterator[_Located]:
    layer = LayerParameter(name="input", type="Input", top=net.input)
    if net.input_shape:
        layer.input_param.shape.extend(net.input_shape)
    elif net.input_dim:
        needed, where = 4 * len(net.input), origin.of("input_dim")
        cause = f"there are {len(net.input_dim)} values of input_dim, but the inputs take {needed}"
        remedy = "Give four for each input, or use input_shape { dim: ... }."
        if len(net.input_dim) < needed:
            raise Error(cause, where, remedy)
        if len(net.input_dim) > needed:
            warn(f"{cause}: the rest are ignored, as in Caffe", where, remedy)
        layer.input_param.shape.extend(BlobShape(dim=net.input_dim[i : i + 4]) for i in range(0, needed, 4))
    else:
        # Caffe drops inputs without shapes. Those that layers want stay: the caller may give theirs.
        layer.top[:] = [name for name in net.input if name in wanted]
    if layer.top:
        shapes = origin.of("input_shape" if net.input_shape else "input_dim" if net.input_dim else "input")
        tops = {f"top.{i}": origin.of(f"input.{i}") for i in range(len(net.input))}
        yield layer, Origin(origin.of("input"), {"input_param": shapes, **tops})


def _modern(old: V1LayerParameter, origin: Origin) -> _Located:
    """A V1 layer, or the V0 layer inside one."""
    layer, places, extra = LayerParameter(), dict(origin.fields), dict(origin.extra)
    if old.HasField("layer"):
        layer.type = _type(old.layer.type)
        fields = [(*field, f"layer.{field[0].name}") for field in old.layer.ListFields()]
        fields += [
            (*field, field[0].name) for field in old.ListFields() if field[0].name in ("bottom", "top")
        ]
    else:
        layer.type = _type(extra.pop("type", [V1LayerParameter.LayerType.Name(old.type)])[0])
        fields = [(*field, field[0].name) for field in old.ListFields()]
    for field, value, written in fields:
        if field.name in _PARAM_LISTS:
            for i, entry in enumerate(value):
                spec = layer.param[i] if i < len(layer.param) else layer.param.add()
                setattr(spec, _PARAM_LISTS[field.name], entry)
                places[f"param.{i}.{_PARAM_LISTS[field.name]}"] = origin.of(f"{written}.{i}")
        elif path := _new_path(field, layer.type):
            places[path] = origin.of(written)
            if field.name != "type":
                _set(layer, path, value)
        else:
            warn(f"{field.name} means nothing to a layer of type {layer.type}", origin.of(written))
    if layer.type in ("Data", "ImageData", "WindowData"):
        source = getattr(layer, _MESSAGES[layer.type])
        for name in filter(source.HasField, _TRANSFORMS):
            setattr(layer.transform_param, name, getattr(source, name))
            source.ClearField(name)
            places[f"transform_param.{name}"] = origin.of(f"{_MESSAGES[layer.type]}.{name}")
    return layer, replace(origin, fields=places, extra=extra)


def _type(old: str) -> str:
    return _SPELLINGS.get(old.lower().replace("_", ""), old)


def _new_path(field: FieldDescriptor, layer_type: str) -> str | None:
    """Where today's layer keeps an old field. V0's are flat, and go into the type's own message."""
    if field.name in LayerParameter.DESCRIPTOR.fields_by_name:
        return field.name
    name = _V0_NAMES.get(field.name, field.name).removeprefix("det_")
    if name in _TRANSFORMS:
        return f"transform_param.{name}"
    message = _MESSAGES.get("Pooling" if layer_type == "padding" else layer_type)
    return f"{message}.{name}" if message and hasattr(getattr(LayerParameter(), message), name) else None


def _set(layer: LayerParameter, path: str, value: Any) -> None:
    outer, _, name = path.rpartition(".")
    message = getattr(layer, outer) if outer else layer
    target = getattr(message, name)
    if isinstance(target, MutableSequence):
        del target[:]
        target.extend(value if isinstance(value, MutableSequence) else [value])
    elif isinstance(target, Message):
        target.CopyFrom(value)
    else:
        setattr(message, name, value)


def _fold_padding(layers: list[_Located]) -> Iterator[_Located]:
    """V0's padding layers vanish into the convolutions and poolings that read them."""
    padded: dict[str, LayerParameter] = {}
    for layer, origin in layers:
        for padding in [padded[bottom] for bottom in layer.bottom if bottom in padded]:
            if layer.type not in ("Convolution", "Pooling") or len(layer.bottom) != 1:
                raise Error("only a conv or pool layer with one bottom may follow padding", origin.where)
            layer.bottom[:] = padding.bottom
            _set(layer, f"{_MESSAGES[layer.type]}.pad", padding.pooling_param.pad)
        for top in layer.top:
            padded.pop(top, None)
        if layer.type != "padding":
            yield layer, origin
        elif len(layer.bottom) == len(layer.top) == 1:
            padded[layer.top[0]] = layer
        else:
            raise Error("a padding layer takes one bottom and one top", origin.where)
