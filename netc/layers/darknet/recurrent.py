"""Darknet's recurrent layers. Their rows are time-major, and their state lasts from one run to the next."""

from collections.abc import Callable
from math import prod, sqrt

from netc.graph import Value, ops
from netc.layers.caffe.arithmetic import aligned
from netc.layers.caffe.normalization import batch_normalized, running_sums
from netc.layers.darknet.activations import function_called
from netc.layers.darknet.weighted import binary_conv, window_of
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.proto.schema import FillerParameter

MOST_STEPS = 2048

Function = Callable[[Value], Value]


def _steps(layer: Layer, x: Value, field: str) -> list[Value]:
    """The rows of each time step. Fewer rows than the net has steps are that many steps of one stream."""
    layer.check_rank(x, *(4, 4) if layer.proto.HasField("convolution_param") else (2, 4))
    if (count := layer.positive(field)) == 1:
        return [x]
    layer.static(rows := x.shape[0])
    count = min(count, rows)
    if rows % count or count > MOST_STEPS:
        remedy = f"Give it time_steps rows for each stream, and {MOST_STEPS} steps at most."
        raise layer.error(f"cannot cut {rows} rows into {count} time steps", field, remedy)
    return [ops.slice(x, axis=0, start=t * (rows // count), length=rows // count) for t in range(count)]


def _function(layer: Layer, field: str) -> Function:
    return function_called(layer, getattr(layer.proto.cell_param, field), f"cell_param.{field}")


def _part(layer: Layer, outputs: int, inputs: int, activation: str = "activation") -> Function:
    """A connected or convolutional layer, with the next blobs: weights, biases, and those of a batch norm."""
    proto, activate = layer.proto, _function(layer, activation)
    window = window_of(layer) if proto.HasField("convolution_param") else None
    groups = layer.positive("convolution_param.group")
    shape = outputs, inputs // groups, *(window.kernel if window else ())
    spread = sqrt(2 / max(prod(shape[1:]), 1))
    w, bias = (
        layer.blob(shape, FillerParameter(type="uniform", min=-spread, max=spread)),
        layer.blob((outputs,)),
    )
    norm = (
        (layer.blob((outputs,), 1.0), running_sums(layer, outputs))
        if proto.cell_param.batch_normalize
        else None
    )

    def apply(x: Value) -> Value:
        if window is None:
            y = x @ w.transpose(1, 0)
        elif proto.HasField("binary_convolution_param"):
            y = binary_conv(layer, x, w, window, groups)
        else:
            y = ops.conv(x, w, window=window, groups=groups)
        if norm:
            (scale, sums), param = norm, proto.batch_norm_param
            fresh = layer.training and not param.use_global_stats
            y = batch_normalized(
                layer, y, sums, from_batch=fresh, eps=param.eps, fraction=param.moving_average_fraction
            )
            y *= aligned(scale, y)
        return activate(y + aligned(bias, y))

    return apply


def _state(layer: Layer, step: Value, channels: int) -> Value:
    return layer.state(ops.with_size(step.shape, 1, channels))


@lowers("Darknet:RNNCell")
def rnn_cell(layer: Layer, x: Value) -> Value:
    """Darknet's rnn and crnn: h = In x + Self h, and the top is Out h."""
    cell, steps = layer.proto.cell_param, _steps(layer, x, "cell_param.time_steps")
    into = _part(layer, cell.hidden, x.shape[1])
    again = _part(layer, cell.hidden, cell.hidden, "state_activation")
    out = _part(layer, cell.output, cell.hidden)
    h = state = _state(layer, steps[0], cell.hidden)
    outputs = []
    for step in steps:
        new = into(step) + again(h)
        h = h + new if cell.shortcut else new
        outputs.append(out(h))
    layer.update(state, h)
    return ops.concat(*outputs, axis=0)


@lowers("Darknet:GRUCell")
def gru_cell(layer: Layer, x: Value) -> Value:
    """Darknet's gated recurrent unit."""
    size, steps = layer.proto.cell_param.output, _steps(layer, x, "cell_param.time_steps")
    uz, ur, uh, wz, wr, wh = (_part(layer, size, inputs) for inputs in [x.shape[1]] * 3 + [size] * 3)
    squash = _function(layer, "state_activation")
    h = state = _state(layer, steps[0], size)
    outputs = []
    for step in steps:
        z, r = ops.sigmoid(uz(step) + wz(h)), ops.sigmoid(ur(step) + wr(h))
        h = z * h + (1 - z) * squash(uh(step) + wh(r * h))
        outputs.append(h)
    layer.update(state, h)
    return ops.concat(*outputs, axis=0)


@lowers("Darknet:LSTMCell")
def lstm_cell(layer: Layer, x: Value) -> Value:
    """Darknet's lstm and conv_lstm."""
    cell, steps = layer.proto.cell_param, _steps(layer, x, "cell_param.time_steps")
    size, squash = cell.output, _function(layer, "state_activation")
    v = {gate: _part(layer, size, size) for gate in "fio" if cell.peephole}
    neck = _part(layer, size, 2 * size) if cell.bottleneck else None
    w = {gate: _part(layer, size, size) for gate in "figo" if not neck}
    u = {gate: _part(layer, size, x.shape[1]) for gate in "figo"}
    bound = 32.0 * len(steps) if cell.state_constrain < 0 else cell.state_constrain

    def gate(name: str, x: Value, h: Value, c: Value) -> Value:
        return sum((parts[name](state) for parts, state in ((w, h), (v, c)) if name in parts), u[name](x))

    h, c = states = _state(layer, steps[0], size), _state(layer, steps[0], size)
    outputs = []
    for step in steps:
        if neck:
            step = squash(neck(ops.concat(h, step, axis=1)))
        forget, enter = (ops.sigmoid(gate(name, step, h, c)) for name in "fi")
        c = forget * c + enter * squash(gate("g", step, h, c))
        h = ops.sigmoid(gate("o", step, h, c)) * squash(c)
        c = ops.clip(c, low=-bound, high=bound) if bound else c
        # The bottleneck's shortcut reaches only the first half of the channels.
        outputs.append(
            h + step * aligned(ops.iota(length=size) < size // 2, h) if neck and cell.shortcut else h
        )
    for state, new in zip(states, (h, c), strict=True):
        layer.update(state, new)
    return ops.concat(*outputs, axis=0)


@lowers("Darknet:History")
def history(layer: Layer, x: Value) -> Value:
    """The channels of each time step, followed by those of the steps before it."""
    steps = _steps(layer, x, "history_param.time_steps")
    earlier = x.shape[1] * (layer.positive("history_param.history_size") - 1)
    if not earlier:
        return x
    past = state = _state(layer, steps[0], earlier)
    outputs = []
    for step in steps:
        outputs.append(ops.concat(step, past, axis=1))
        past = ops.slice(outputs[-1], axis=1, start=0, length=earlier)
    # Run a step at a time, Darknet keeps no history (forward_history_layer).
    if len(steps) > 1:
        layer.update(state, past)
    return ops.concat(*outputs, axis=0)
