"""Activations, and the other sections that keep their input's shape and have no weights."""

from typing import Any

from netc.frontends.darknet.builder import TRAINING, Blob, Builder, translates
from netc.frontends.darknet.cfg import Section
from netc.frontends.darknet.forks import ACTIVATIONS, ALEXEYAB, PJREDDIE

_CAFFE_LAYERS: dict[str, tuple[str, dict[str, Any]]] = {
    "logistic": ("Sigmoid", {}),
    "relu": ("ReLU", {}),
    "leaky": ("ReLU", {"relu_param": {"negative_slope": 0.1}}),
    "revleaky": ("ReLU", {"relu_param": {"negative_slope": 0.1}}),
    "relie": ("ReLU", {"relu_param": {"negative_slope": 0.01}}),
    "elu": ("ELU", {}),
    "tanh": ("TanH", {}),
    "swish": ("Swish", {}),
    "h_swish": ("HardSwish", {}),
    "relu6": ("Clip", {"clip_param": {"min": 0, "max": 6}}),
    "hardtan": ("Clip", {"clip_param": {"min": -1, "max": 1}}),
}
_CONVOLUTIONS = "convolutional", "crnn", "conv_lstm", "depthwise", "depthwise_convolutional"


def activation_of(net: Builder, default: str, key: str = "activation") -> str:
    """The name of the current section's activation."""
    section = net.section
    if net.port:
        name = section.choice(
            key, [*net.port.activations.split(), "linear", "none"], "linear", otherwise="linear"
        )
        return {"silu": "swish", "none": "linear"}.get(name, name)
    # No Darknet has silu. It is the name of swish in the cfgs of nets that were trained in PyTorch.
    names = dict.fromkeys([*ACTIVATIONS.of(PJREDDIE if net.pjreddie else ALEXEYAB), "silu"])
    name = section.choice(key, names, default, otherwise="relu").replace("silu", "swish")
    if name in ("swish", "mish"):
        works = section.kind in (*_CONVOLUTIONS, "shortcut")
    else:
        works = section.kind in _CONVOLUTIONS or not name.startswith(("hard_mish", "normalize_channels"))
    if not works:
        remedy = "Choose another activation, or apply this one in a [convolutional] section."
        raise section.error(
            f"Darknet has no {name} for [{section.kind}], where it gives only zeros", key, remedy
        )
    return name


def activate(net: Builder, x: Blob, default: str, **fields: Any) -> Blob:
    """Apply the current section's activation to a blob that it computed."""
    if (name := activation_of(net, default)) != "linear":
        type, parameters = _layer(name)
        net.in_place(type, x, role=name, **parameters, **fields)
    return x


def _layer(name: str) -> tuple[str, dict[str, Any]]:
    return _CAFFE_LAYERS.get(name, ("Activation", {"activation_param": {"function": name}}))


@translates("activation")
def activation(net: Builder, section: Section, x: Blob) -> Blob:
    type, parameters = _layer(name := activation_of(net, "linear"))
    return x if name == "linear" else net.add(type, x, **parameters)


@translates("dropout")
def dropout(net: Builder, section: Section, x: Blob) -> Blob:
    ratio = section.real("probability", 0.5 if net.pjreddie else 0.2)
    if not 0 <= ratio < 1:
        raise section.error(f"probability is {ratio:g}, but must be at least 0 and below 1", "probability")
    if not section.flag("dropblock"):
        return net.add("Dropout", x, dropout_param={"dropout_ratio": ratio})
    size, share = int(section.real("dropblock_size_abs", 0)), section.real("dropblock_size_rel", 0)
    fields = {"probability": ratio, "max_batches": net.options.integer("max_batches", 0, least=0)}
    fields |= {"size_rel": share} if share and not size else {"size_abs": min((size, *x.shape[1:])) or 7}
    y = net.add("Dropout", net.map(x), dropout_param={"dropout_ratio": 0})
    net.in_place("Darknet:DropBlock", y, role="dropblock", include=TRAINING, drop_block_param=fields)
    return y


@translates("normalization")
def normalization(net: Builder, section: Section, x: Blob) -> Blob:
    lrn = {
        "local_size": section.count("size", 5),
        "alpha": section.real("alpha", 1e-4),
        "beta": section.real("beta", 0.75),
        "k": section.real("kappa", 1),
    }
    if lrn["local_size"] // 2 > x.shape[0]:
        raise section.error(f"Darknet computes garbage for this size with only {x.shape[0]} channels", "size")
    return net.add("Normalization", net.map(x), lrn_param=lrn)


@translates("l2norm")
def l2norm(net: Builder, section: Section, x: Blob) -> Blob:
    return net.add("L2Norm", x)
