"""Activations, and the other sections that keep their input's shape and have no weights."""

from typing import Any

from netc.frontends.darknet.builder import Blob, Builder, translates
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
    "relu6": ("Clip", {"clip_param": {"min": 0, "max": 6}}),
    "hardtan": ("Clip", {"clip_param": {"min": -1, "max": 1}}),
}
_CONVOLUTIONS = "convolutional", "crnn", "conv_lstm"


def activation_of(net: Builder, default: str, key: str = "activation") -> str:
    """The name of the current section's activation."""
    section = net.section
    name = section.choice(
        key, ACTIVATIONS.of(PJREDDIE if net.pjreddie else ALEXEYAB), default, otherwise="relu"
    )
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
    return net.add("Dropout", x, dropout_param={"dropout_ratio": ratio})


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
