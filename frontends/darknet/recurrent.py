"""The recurrent sections. Each is one layer, whose parts are whole connected or convolutional layers."""

from collections.abc import Mapping
from typing import Any

from netc.frontends.darknet.activations import activation_of
from netc.frontends.darknet.builder import Blob, Builder, translates
from netc.frontends.darknet.cfg import Section
from netc.frontends.darknet.weighted import Geometry, batch_norm_fields, statistics
from netc.frontends.darknet.weights import Form, Slot


def _geometry(net: Builder, section: Section) -> Geometry | None:
    """That of the parts, if they are convolutions."""
    if section.kind not in ("crnn", "conv_lstm"):
        return None
    geometry = Geometry(3, 1) if net.pjreddie else Geometry.of(section, (1, 1), size=3)
    if section.count("stride") > 1 or 2 * geometry.padding != geometry.size - 1:
        cause = (
            f"Darknet computes garbage unless the convolutions of [{section.kind}] keep the size of the map"
        )
        raise section.error(cause, "size", "Give it an odd size, pad=1 and stride=1.")
    return geometry


def _cell(
    net: Builder, type: str, x: Blob, parts: Mapping[str, tuple[int, int]], stored: list[str], **cell: Any
) -> Blob:
    """`parts` has the outputs and inputs of each part, in the layer's order. `stored` is the file's order."""
    section, geometry = net.section, _geometry(net, net.section)
    normalized = section.flag("batch_normalize")
    cell |= {"time_steps": net.options.count("time_steps"), "batch_normalize": normalized}
    fields: dict[str, Any] = {"batch_norm_param": batch_norm_fields(net)} if normalized else {}
    if geometry:
        fields["convolution_param"] = geometry.fields()
    if section.flag("xnor"):
        fields["binary_convolution_param"] = {"xnor": True}
    multipliers = [net.multipliers(decay=True), *[net.multipliers(decay=False)] * (1 + normalized)]
    multipliers += [{"lr_mult": 0.0, "decay_mult": 0.0}] * 3 * normalized
    shape = cell["output"], *x.shape[1:]
    y = net.add(type, x, shape=shape, cell_param=cell, param=multipliers * len(parts), **fields)

    name, count = net.last.name, len(multipliers)
    for part in stored:
        first, (outputs, inputs) = list(parts).index(part) * count, parts[part]
        bias = Slot(section, name, first + 1, (outputs,))
        batch_norm = statistics(net, (name, first + 2), (name, first + 3), outputs) if normalized else []
        if geometry:
            net.slots += [
                bias,
                *batch_norm,
                Slot(section, name, first, geometry.filters(section, inputs, outputs)),
            ]
        else:
            net.slots += [bias, Slot(section, name, first, (outputs, inputs), Form.MATRIX), *batch_norm]
    return y


@translates("rnn", "crnn")
def rnn(net: Builder, section: Section, x: Blob) -> Blob:
    x = net.flat(x) if section.kind == "rnn" else net.map(x)
    if not net.pjreddie:
        output, hidden = section.count("output"), section.count("hidden")
    elif section.kind == "rnn":
        output = hidden = section.count("output")
    else:
        output, hidden = section.count("output_filters"), section.count("hidden_filters")
        if x.shape[1] != x.shape[2]:
            section.warn("pjreddie's [crnn] takes the map's width for its height, and so does netc")
            x = net.reshape(x, (x.shape[0], x.shape[2], x.shape[1]))
    activation = activation_of(net, "logistic")
    cell = {
        "activation": activation,
        "state_activation": {1: "logistic", 2: "loggy"}.get(section.integer("logistic", 0), activation),
        "shortcut": section.flag("shortcut"),
    }
    parts = {"in": (hidden, x.shape[0]), "self": (hidden, hidden), "out": (output, hidden)}
    return _cell(net, "RNNCell", x, parts, list(parts), output=output, hidden=hidden, **cell)


def _gates(kind: str, gates: str, outputs: int, inputs: int) -> dict[str, tuple[int, int]]:
    return {kind + gate: (outputs, inputs) for gate in gates}


@translates("gru")
def gru(net: Builder, section: Section, x: Blob) -> Blob:
    x, output = net.flat(x), section.count("output")
    u, w = _gates("u", "zrh", output, x.size), _gates("w", "zrh", output, output)
    squash = "tanh" if section.flag("tanh") else "logistic"
    return _cell(
        net,
        "GRUCell",
        x,
        u | w,
        [*w, *u] if net.pjreddie else [*u, *w],
        output=output,
        state_activation=squash,
    )


@translates("lstm")
def lstm(net: Builder, section: Section, x: Blob) -> Blob:
    x, output = net.flat(x), section.count("output")
    parts = _gates("w", "figo", output, output) | _gates("u", "figo", output, x.size)
    stored = [kind + gate for kind in "wu" for gate in ("ifog" if net.pjreddie else "figo")]
    return _cell(net, "LSTMCell", x, parts, stored, output=output)


@translates("conv_lstm")
def conv_lstm(net: Builder, section: Section, x: Blob) -> Blob:
    x, output = net.map(x), section.count("output")
    cell: dict[str, Any] = {key: section.flag(key) for key in ("peephole", "bottleneck", "shortcut")}
    cell["activation"] = activation_of(net, "linear")
    cell["state_activation"] = activation_of(net, "tanh", "lstm_activation")
    cell["state_constrain"] = (
        section.integer("state_constrain", 0, least=0) if "state_constrain" in section else -1
    )
    if cell["bottleneck"] and x.shape[0] != output:
        raise section.error(f"a bottleneck needs output to equal the input's {x.shape[0]} channels", "output")
    parts = _gates("v", "fio" if cell["peephole"] else "", output, output)
    parts |= (
        _gates("w", "f", output, 2 * output) if cell["bottleneck"] else _gates("w", "figo", output, output)
    )
    parts |= _gates("u", "figo", output, x.shape[0])
    return _cell(net, "LSTMCell", x, parts, list(parts), output=output, **cell)


@translates("history")
def history(net: Builder, section: Section, x: Blob) -> Blob:
    x, size = net.map(x), section.count("history_size", 4)
    fields = {"history_size": size, "time_steps": net.options.count("time_steps")}
    return net.add("History", x, shape=(x.shape[0] * size, *x.shape[1:]), history_param=fields)
