"""Darknet's activations by name, and its other layers that keep their bottom's shape."""

from collections.abc import Callable

import numpy as np

from netc.errors import did_you_mean
from netc.graph import Value, Window, ops
from netc.layers.caffe.activations import hard_sigmoid
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def _elu(x: Value, alpha: float = 1.0) -> Value:
    return ops.where(x > 0, x, (ops.exp(ops.minimum(x, 0)) - 1) * alpha)


def _soft_clip(x: Value, low: float, high: float, inner: float, outer: float) -> Value:
    """A line through 0 with one slope between `low` and `high`, and another beyond."""
    return ops.clip(x, low=low, high=high) * (inner - outer) + x * outer


def _stair(x: Value) -> Value:
    whole, half = ops.floor(x), ops.floor(x * 0.5)
    return half + (x - whole) * (whole - half * 2)


def _share(x: Value) -> Value:
    return x / (ops.reduce_sum(x, axes=(1,)) + 1e-4)


FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "linear": lambda x: x,
    "logistic": ops.sigmoid,
    "loggy": lambda x: ops.sigmoid(x) * 2 - 1,
    "tanh": ops.tanh,
    "relu": ops.relu,
    "leaky": lambda x: ops.relu(x, slope=0.1),
    "revleaky": lambda x: ops.relu(x, slope=0.1),
    "relie": lambda x: ops.relu(x, slope=0.01),
    "ramp": lambda x: ops.relu(x * 1.1, slope=1 / 11),
    "relu6": lambda x: ops.clip(x, low=0.0, high=6.0),
    "hardtan": lambda x: ops.clip(x, low=-1.0, high=1.0),
    "lhtan": lambda x: _soft_clip(x, 0.0, 1.0, inner=1, outer=0.001),
    "plse": lambda x: _soft_clip(x, -4.0, 4.0, inner=0.125, outer=0.01) + 0.5,
    "stair": _stair,
    "elu": _elu,
    "selu": lambda x: _elu(x, 1.6732) * 1.0507,
    "gelu": lambda x: x * 0.5 * (ops.tanh(x * (x * x * 0.035677 + 0.797885)) + 1),
    "swish": lambda x: x * ops.sigmoid(x),
    "mish": ops.mish,
    "h_sigmoid": hard_sigmoid,
    "hard_mish": lambda x: x * ops.clip(x * 0.5 + 1, low=0.0, high=1.0),
    "normalize_channels": lambda x: _share(ops.relu(x)),
    "normalize_channels_softmax": lambda x: _share(ops.exp(x)),
    "normalize_channels_softmax_maxval": lambda x: _share(ops.exp(x - ops.reduce_max(x, axes=(1,)))),
}


def function_called(layer: Layer, name: str, field: str) -> Callable[[Value], Value]:
    if name not in FUNCTIONS:
        raise layer.error(f'has no function called "{name}"', field, did_you_mean(name, FUNCTIONS))
    return FUNCTIONS[name]


@lowers("Darknet:Activation")
def activation(layer: Layer, x: Value) -> Value:
    """One of Darknet's activations, by its name."""
    return function_called(layer, layer.proto.activation_param.function, "activation_param.function")(x)


@lowers("Darknet:Normalization")
def normalization(layer: Layer, x: Value) -> Value:
    """Darknet's local response normalization, across channels."""
    layer.check_rank(x, 4, 4)
    lrn, channels = layer.proto.lrn_param, x.shape[1]
    layer.check_size((channels, channels))
    offsets = np.arange(channels) - np.arange(channels)[:, None]
    counted = (offsets >= -((lrn.local_size - 1) // 2)) & (offsets <= lrn.local_size // 2)
    # Darknet's running sum never adds channel size / 2, but does subtract it (normalization_layer.c).
    weights = lrn.alpha * (counted.astype(np.float32) - (np.arange(channels) == lrn.local_size // 2))
    energy = ops.conv(x * x, ops.as_value(weights[..., None, None]), window=Window.of((1, 1)))
    return x * ops.power(energy + lrn.k, exponent=-lrn.beta)


@lowers("Darknet:L2Norm")
def l2_norm(layer: Layer, x: Value) -> Value:
    """Scale each cell's channels to a length of 1."""
    layer.check_rank(x, 2)
    return x / ops.sqrt(ops.reduce_sum(x * x, axes=(1,)))


@lowers("Darknet:StraightThrough")
def straight_through(layer: Layer, y: Value, x: Value) -> Value:
    """The first bottom, whose gradient goes to the second unchanged."""
    return ops.with_gradient(y, x.reshape(*y.shape))
