"""Layers that work on each element alone."""

import math

from netc.graph import Value, ops
from netc.layers.caffe.arithmetic import aligned
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def _rectified(x: Value, slope: float, low: float, high: float) -> Value:
    """ReLU, held between two bounds. A bound of 0 stands for none."""
    if high and not slope and low <= 0:
        return ops.clip(x, low=0.0, high=high)
    y = ops.relu(x, slope=slope) if slope else ops.relu(x)
    y = ops.minimum(high, y) if high else y
    return ops.maximum(low, y) if low else y


@lowers("ReLU")
def relu(layer: Layer, x: Value) -> Value:
    """x above 0, and `negative_slope` times x below. Has Synopsys's `relu6`, `maximum` and `minimum`."""
    param = layer.proto.relu_param
    ceilings = [bound for bound in (6.0 * param.relu6, param.maximum) if bound > 0]
    return _rectified(x, param.negative_slope, param.minimum, min(ceilings, default=0))


@lowers("ReLU6")
def relu6(layer: Layer, x: Value) -> Value:
    """ReLU with a ceiling of 6 (MobileNet forks)."""
    slope = layer.proto.relu6_param.negative_slope or layer.proto.relu_param.negative_slope
    return _rectified(x, slope, 0, 6.0)


@lowers("PReLU")
def prelu(layer: Layer, x: Value) -> Value:
    """ReLU with a learned slope, for each channel or for all."""
    param = layer.proto.prelu_param
    layer.check_rank(x, 2)
    filler = param.filler if param.HasField("filler") else 0.25
    slope = layer.blob(() if param.channel_shared else x.shape[1:2], filler)
    return ops.where(x > 0, x, x * aligned(slope, x))


def _elu(x: Value, alpha: float) -> Value:
    return ops.relu(x) + (ops.exp(ops.minimum(x, 0)) - 1) * alpha


@lowers("ELU")
def elu(layer: Layer, x: Value) -> Value:
    """x above 0, and alpha (exp x - 1) below."""
    return _elu(x, layer.proto.elu_param.alpha)


@lowers("SeLu", "SeLU", "SELU")
def selu(layer: Layer, x: Value) -> Value:
    """ELU, scaled so that it keeps a mean of 0 and a variance of 1."""
    return _elu(x, layer.proto.selu_param.alpha) * 1.050700987


@lowers("Sigmoid")
def sigmoid(layer: Layer, x: Value) -> Value:
    """The logistic function."""
    return ops.sigmoid(x)


@lowers("TanH")
def tanh(layer: Layer, x: Value) -> Value:
    """The hyperbolic tangent."""
    return ops.tanh(x)


@lowers("Swish")
def swish(layer: Layer, x: Value) -> Value:
    """x sigmoid(beta x)."""
    return x * ops.sigmoid(x * layer.proto.swish_param.beta)


def hard_sigmoid(x: Value) -> Value:
    """MobileNetV3's: a ramp from 0 at -3 to 1 at 3."""
    return ops.clip(x * (1 / 6) + 0.5, low=0.0, high=1.0)


@lowers("HardSwish")
def hard_swish(layer: Layer, x: Value) -> Value:
    """x ReLU6(x + 3) / 6 (MobileNetV3)."""
    return x * hard_sigmoid(x)


@lowers("Mish")
def mish(layer: Layer, x: Value) -> Value:
    """x tanh(softplus x) (YOLOv4)."""
    return ops.mish(x)


@lowers("BNLL")
def bnll(layer: Layer, x: Value) -> Value:
    """Softplus: log(1 + exp x)."""
    return ops.softplus(x)


@lowers("AbsVal")
def absolute(layer: Layer, x: Value) -> Value:
    """The absolute value."""
    return ops.abs(x)


@lowers("Clip")
def clip(layer: Layer, x: Value) -> Value:
    """x, held between `min` and `max`."""
    param = layer.proto.clip_param
    if not (param.HasField("min") and param.HasField("max") and param.min <= param.max):
        raise layer.error("needs a min, and a max that is no less", "clip_param")
    # Caffe passes the gradient at the bounds too.
    inclusive = ops.minimum(ops.maximum(x, param.min), param.max)
    return ops.with_gradient(ops.clip(x, low=param.min, high=param.max), inclusive)


@lowers("Threshold")
def threshold(layer: Layer, x: Value) -> Value:
    """1 above `threshold`, else 0."""
    return x > layer.proto.threshold_param.threshold


@lowers("Power")
def power(layer: Layer, x: Value) -> Value:
    """(shift + scale x) to a `power`."""
    param = layer.proto.power_param
    y = x * param.scale + param.shift
    if param.power == 1:
        return y
    # A constant result has the gradient 0, where the power rule would give 0 / 0.
    return ops.power(y if param.power and param.scale else ops.stop_gradient(y), exponent=param.power)


def _log_of_base(layer: Layer, field: str, base: float) -> float:
    if base != -1 and (not 0 < base < math.inf or base == 1):
        raise layer.error(f"has the base {base:g}", field, "Give a positive base other than 1, or -1 for e.")
    return 1.0 if base == -1 else math.log(base)


@lowers("Exp")
def exp(layer: Layer, x: Value) -> Value:
    """`base` to the power of (shift + scale x)."""
    param = layer.proto.exp_param
    factor = _log_of_base(layer, "exp_param.base", param.base)
    return ops.exp(x * (factor * param.scale) + factor * param.shift)


@lowers("Log")
def log(layer: Layer, x: Value) -> Value:
    """The logarithm of (shift + scale x)."""
    param = layer.proto.log_param
    return ops.log(x * param.scale + param.shift) * (1 / _log_of_base(layer, "log_param.base", param.base))


@lowers("Dropout")
def dropout(layer: Layer, x: Value) -> Value:
    """Zeros at random in TRAIN. Has Faster R-CNN's `scale_train` and SegNet's `sample_weights_test`."""
    param = layer.proto.dropout_param
    kept = 1 - param.dropout_ratio
    if not (layer.training or param.sample_weights_test):
        return x if param.scale_train else x * kept
    if not 0 < kept <= 1:
        raise layer.error("needs a dropout_ratio from 0 to below 1", "dropout_param.dropout_ratio")
    if kept == 1:
        return x
    return x * ((layer.noise(x.shape) < kept) * (1 / kept if param.scale_train else 1))


@lowers("SeLuDropout", "SeLUDropout")
def selu_dropout(layer: Layer, x: Value) -> Value:
    """In TRAIN, `alpha` at random, and then a map that restores the mean and the variance."""
    if not layer.training:
        return x
    ratio, alpha = layer.proto.selu_dropout_param.dropout_ratio, layer.proto.selu_dropout_param.alpha
    if not 0 <= ratio < 1:
        raise layer.error("needs a dropout_ratio from 0 to below 1", "selu_dropout_param.dropout_ratio")
    scale = 1 / math.sqrt((1 - ratio) * (1 + alpha**2 * ratio))
    return (ops.where(layer.noise(x.shape) < ratio, alpha, x) - float(ratio * alpha)) * scale


@lowers("FixedNeuron")
def fixed_neuron(layer: Layer, x: Value) -> Value:
    """Rounds to fixed point, with as many binary places as its blob says. Only in TEST (Xilinx)."""
    param, limit = layer.proto.fixed_param, 64
    places = ops.floor(ops.stop_gradient(layer.blob((1,), learned=False)))
    if not param.enable:
        return x
    if layer.training:
        cause = (
            "is in TRAIN, where Xilinx's Caffe places the point by each batch, but its DPU as the blob says"
        )
        raise layer.error(cause, "phase", "For the blob's place, which netc has, write phase: TEST.")
    step = ops.take(ops.as_value([2.0**-n for n in range(-limit, limit)]), places + limit, axis=0)
    if param.follow_data_layer:
        steps = ops.where(x < 0, -ops.floor(-x / step), ops.floor(x / step))
    else:
        half = 2.0 ** min(layer.positive("fixed_param.bit_width") - 1, limit)
        steps = ops.clip(ops.floor(x / step + 0.5), low=-half, high=half - 1)
    return ops.with_gradient((steps * step).reshape(*x.shape), x)
