"""Recurrent layers, unrolled over time as Caffe unrolls them."""

from collections.abc import Callable
from math import prod

from netc.graph import Value, ops
from netc.layers.caffe.linear import rows
from netc.layers.layer import Layer
from netc.layers.registry import lowers

# From a step's summed inputs, its `cont` and the state so far (h first), to the new state.
Step = Callable[[Value, Value, list[Value]], list[Value]]


def _dense(layer: Layer, x: Value, outputs: int, biased: bool = False) -> Value:
    param = layer.proto.recurrent_param
    y = x @ layer.blob((outputs, x.shape[1]), param.weight_filler).transpose(1, 0)
    return y + layer.blob((outputs,), param.bias_filler) if biased else y


def _scan(
    step: Step, drive: Value, cont: Value, recurrence: Value, state: list[Value]
) -> tuple[Value, list[Value]]:
    """All steps' h as [T * N, H], and the last state. `drive` is what the input adds to the gates."""
    steps, streams, width = drive.shape
    history = []
    for time in range(steps):
        z = ops.slice(drive, axis=0, start=time, length=1).reshape(streams, width)
        goes_on = ops.slice(cont, axis=0, start=time, length=1).reshape(cont.shape[1], 1)
        state = step(z + (state[0] * goes_on) @ recurrence, goes_on, state)
        history.append(state[0])
    return ops.concat(*history, axis=0), state


def _unroll(
    layer: Layer, x: Value, cont: Value, others: tuple[Value, ...], step: Step, *, gates: int, states: int
) -> tuple[Value, list[Value]]:
    """All steps' h as [T * N, H], and the last state if that is exposed."""
    param, size = layer.proto.recurrent_param, layer.positive("recurrent_param.num_output")
    layer.check_rank(x, 2)
    steps, streams = x.shape[:2]
    layer.static(steps)
    layer.check_unrolled(steps, "time steps")
    if cont.shape != (steps, streams):
        raise layer.error(f"needs a cont of {[steps, streams]}, not {list(cont.shape)}", "bottom.1")
    statics = len(others) - states * param.expose_hidden
    if statics not in (0, 1):
        cause = f"takes x, cont and a static input, and {states} state(s) only with expose_hidden"
        raise layer.error(cause, "bottom")

    drive = _dense(layer, rows(x, 2), gates * size, biased=True).reshape(steps, streams, gates * size)
    for static in others[:statics]:
        drive += _dense(layer, static.reshape(streams, prod(static.shape[1:])), gates * size)
    recurrence = layer.blob((gates * size, size), param.weight_filler).transpose(1, 0)

    # Caffe passes no gradient over the batch's boundaries in time, even through an exposed state.
    exposed = [ops.stop_gradient(given).reshape(streams, size) for given in others[statics:]]
    first = exposed or [layer.state((streams, size)) for _ in range(states)]
    history, state = _scan(step, drive, ops.stop_gradient(cont), recurrence, first)
    for old, new in zip(first, state, strict=True):
        layer.update(old, new)
    last = [ops.stop_gradient(new).reshape(1, streams, size) for new in state]
    return history, last if param.expose_hidden else []


def _lstm_step(z: Value, cont: Value, state: list[Value]) -> list[Value]:
    size = z.shape[1] // 4
    i, f, o, g = (ops.slice(z, axis=1, start=gate * size, length=size) for gate in range(4))
    c = ops.sigmoid(f) * cont * state[-1] + ops.sigmoid(i) * ops.tanh(g)
    return [ops.sigmoid(o) * ops.tanh(c), c]


@lowers("LSTM", bottoms=range(2, 6))
def lstm(layer: Layer, x: Value, cont: Value, *others: Value) -> list[Value]:
    """Long short-term memory over [T, N, ...], with a static input and an exposed state if wanted."""
    h, last = _unroll(layer, x, cont, others, _lstm_step, gates=4, states=2)
    return [h.reshape(*x.shape[:2], h.shape[1]), *last]


@lowers("Lstm")
def whole_sequence_lstm(layer: Layer, x: Value) -> Value:
    """LSTM over [T, N, ...] that starts afresh on each run (CTPN, caffe_ocr)."""
    param, size = layer.proto.lstm_param, layer.positive("lstm_param.num_output")
    layer.check_rank(x, 3)
    steps, streams = x.shape[:2]
    layer.static(steps)
    layer.check_unrolled(steps, "time steps")
    if param.clipping_threshold > 0 and layer.trainable and layer.training:
        remedy = "Remove it, and give the solver clip_gradients."
        raise layer.error(
            "clips its gates' gradients, which netc cannot", "lstm_param.clipping_threshold", remedy
        )
    weights, recurrence = (
        layer.blob((4 * size, inputs), param.weight_filler).transpose(1, 0)
        for inputs in (prod(x.shape[2:]), size)
    )
    drive = rows(x, 2) @ weights + layer.blob((4 * size,), param.bias_filler)
    cont, zeros = (
        ops.broadcast(ops.as_value(n), shape=s) for n, s in ((1, (steps, 1)), (0, (streams, size)))
    )
    h, _ = _scan(_lstm_step, drive.reshape(steps, streams, 4 * size), cont, recurrence, [zeros, zeros])
    return h.reshape(steps, streams, size)


@lowers("RNN", bottoms=range(2, 5))
def rnn(layer: Layer, x: Value, cont: Value, *others: Value) -> list[Value]:
    """A tanh recurrence over [T, N, ...] with a tanh output layer. Its bottoms are as LSTM's."""
    h, last = _unroll(layer, x, cont, others, lambda z, *_: [ops.tanh(z)], gates=1, states=1)
    return [ops.tanh(_dense(layer, h, h.shape[1], biased=True)).reshape(*x.shape[:2], h.shape[1]), *last]


@lowers("LSTMUnit")
def lstm_unit(layer: Layer, c: Value, z: Value, cont: Value) -> list[Value]:
    """One step of LSTM: from the cell, the gates' inputs and `cont`, to the new cell and h."""
    layer.check_rank(c, 3, 3)
    _, streams, size = c.shape
    goes_on = ops.stop_gradient(cont).reshape(streams, 1)
    h, cell = _lstm_step(z.reshape(streams, 4 * size), goes_on, [c.reshape(streams, size)])
    return [cell.reshape(*c.shape), h.reshape(*c.shape)]
