"""Whatever a layer's fields and bottoms are, the only failure is a netc.Error."""

import warnings
from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import netc
from netc.graph.evaluate import evaluate
from netc.layers import REGISTRY
from tests.layers.caffe.table import CAFFE, FORKS, SIZES, Row
from tests.layers.nets import Net, layer, noise

SOURCES = [
    Row("DummyData", "dummy_data_param { shape { dim: [2, 3] } data_filler { type: 'msra' } }", ()),
    Row("DummyData", "dummy_data_param { num: 1 channels: 2 height: 3 width: 3 }", ()),
    Row("MemoryData", "memory_data_param { batch_size: 1 channels: 2 height: 3 width: 3 }", (), 2),
    Row("Parameter", "parameter_param { shape { dim: [2, 3] } }", ()),
    Row("ContinuationIndicator", "continuation_indicator_param { time_step: 3 batch_size: 2 }", ()),
]
FILLERS = ["gaussian", "xavier", "bilinear", "positive_unitball", "uniform", "?"]


def mutate(rng, message):
    """Give one field of a message, or of a message in it, an odd value."""
    spec = rng.choice(message.DESCRIPTOR.fields)
    if spec.message_type:
        inner = getattr(message, spec.name)
        return mutate(rng, inner.add() if hasattr(inner, "add") else inner)
    values = {
        spec.CPPTYPE_BOOL: [False, True],
        spec.CPPTYPE_STRING: FILLERS,
        spec.CPPTYPE_FLOAT: [0, -1, 0.5, 1e30, np.inf, np.nan],
        spec.CPPTYPE_UINT32: [0, 1, 2, 3, 7, 2**32 - 1],
        spec.CPPTYPE_INT64: [-2, -1, 0, 1, 3, 2**40],
        spec.CPPTYPE_ENUM: list(spec.enum_type.values_by_number) if spec.enum_type else [],
    }.get(spec.cpp_type, [-7, -2, -1, 0, 1, 2, 5, 2**31 - 1])
    if hasattr(getattr(message, spec.name), "append"):
        return getattr(message, spec.name).append(rng.choice(values))
    return setattr(message, spec.name, rng.choice(values))


def mutant(seed):
    rng = Random(seed)
    row = rng.choice(CAFFE + FORKS + SOURCES)
    bottoms = list(row.bottoms)
    if bottoms and rng.random() < 0.4:
        bottoms[rng.randrange(len(bottoms))] = tuple(rng.choices([1, 2, 4], k=rng.randint(0, 5)))
    if rng.random() < 0.1:
        bottoms = rng.choice([bottoms[:-1], bottoms + bottoms[-1:]])
    tops = rng.choice([row.tops] * 8 + [0, row.tops + 1])
    net = (
        replace(row, bottoms=tuple(bottoms), tops=tops, phase=rng.choice(["train", "test"])).net(SIZES).load()
    )
    for spec, message in net.proto.layer[-1].ListFields():
        for _ in range(rng.randint(0, 2) * spec.name.endswith("_param")):
            mutate(rng, message)
    return net


@pytest.mark.parametrize(
    "seeds", [range(1500), pytest.param(range(1500, 40_000), marks=pytest.mark.exhaustive)]
)
def test_a_mutated_layer_lowers_or_is_refused_with_its_line(seeds):
    refused = 0
    for seed in seeds:
        try:
            with warnings.catch_warnings(action="ignore"):
                graph = (net := mutant(seed)).lower(trainable=seed % 2 == 0).graph
        except netc.Error as error:
            assert error.where, f"seed {seed}: {error}"
            refused += 1
            continue
        if all(value.size < 100_000 for value in graph.values):
            outputs = evaluate(graph, {name: noise(*x.shape) for name, x in graph.inputs.items()})
            assert [y.ndim for y in outputs.values()] == [y.rank for y in graph.outputs.values()]
            if seed % 5 == 0:
                with warnings.catch_warnings(action="ignore"), suppress(netc.Error):
                    assert len(net.to_onnx().graph.output) == len(outputs)
    assert 0.2 < refused / len(seeds) < 0.8


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (
            "Crop",
            "crop_param {\noffset: [1, 2, 3] }",
            '3:1: error: Crop layer "y" has 3 values of offset for 2 axes',
        ),
        ("Softmax", "softmax_param {\naxis: 4 }", "3:1: .* has axis 4, but its bottom has 4 axes"),
        ("Convolution", "convolution_param { kernel_size: 3 }", "needs a convolution_param.num_output"),
        (
            "Convolution",
            "convolution_param { num_output: 1 kernel_size: 9 }",
            r"2:1: .* \[9, 9\] does not fit",
        ),
        ("Pooling", "pooling_param { pool: AVE kernel_size: 1 stride: 2 }", "last window that lies outside"),
        ("Reshape", "reshape_param { shape { dim: [5, -1] } }", r"cannot reshape \[1, 3, 4, 4\]"),
        pytest.param(
            "Reshape", f"reshape_param {{ shape {{ dim: {[2] * 9999} }} }}", "limit is 32", id="axes"
        ),
        ("Tile", "tile_param { tiles: 2000000000 }", "the limit is 2147483647 values"),
        ("Scale", 'scale_param { filler { type: "xaver" } }', 'Did you mean "xavier"'),
        ("ReLU", "propagate_down: [true, true]", "2 values of propagate_down for 1"),
        ("ReLU", 'top: "z"', r"has 2 top\(s\), but gives 1"),
        ("Eltwise", "", r"has 1 bottom\(s\), but takes 2 or more"),
    ],
)
def test_a_fault_is_named(kind, fields, message):
    bottoms = "x x" if REGISTRY[kind].bottoms == range(2, 3) else "x"
    with pytest.raises(netc.Error, match=message):
        Net(layer(kind, bottoms, "y", fields), {"x": noise(1, 3, 4, 4)}).lower()
