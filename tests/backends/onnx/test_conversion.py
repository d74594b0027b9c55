import numpy as np
import onnx
import pytest

import netc
from netc.backends import Target
from netc.backends.onnx import Style, convert
from netc.backends.onnxruntime.session import Session
from netc.graph import Graph, Window, ops, originating
from netc.graph.evaluate import evaluate
from netc.graph.simplify import simplify
from tests.graph.primitive_cases import CASES, assert_same, noise

GRAPHS = {name: case.graph() for name, case in CASES.items()}
WRITABLE = [name for name, graph in GRAPHS.items() if all(v.op is not ops.host for v in graph.values)]
SCATTERING = ops.scatter_add, ops.max_pool_gradient


def run(model, arrays):
    onnx.checker.check_model(model, full_check=True)
    return Session(model.SerializeToString(), Target(threads=1)).run(arrays)


def operators(name, **style):
    return [node.op_type for node in convert(simplify(GRAPHS[name]), Style(**style)).skeleton.graph.node]


@pytest.mark.parametrize("name", WRITABLE)
def test_every_primitive_is_valid_and_right_in_every_style(name):
    graph, arrays = GRAPHS[name], CASES[name].arrays()
    least = 16 if any(value.op in SCATTERING for value in graph.values) else 11
    for opset in range(least, 22):
        style = Style(opset, "softplus", portable=True) if opset % 2 else Style(opset, prelu=False)
        model = convert(graph, style).proto()
        assert_same(run(model, arrays), evaluate(graph, arrays))
        assert "ceil_mode" not in {
            attribute.name for node in model.graph.node for attribute in node.attribute
        }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("conv-layer-strided", ["Conv", "LeakyRelu"]),
        ("deconv-layer-grouped", ["ConvTranspose", "LeakyRelu"]),
        ("inner-product", ["Gemm", "Relu"]),
        ("inner-product-of-one", ["Gemm"]),
        ("matmul-transposed", ["Gemm"]),
        ("parametric-relu", ["PRelu"]),
        ("scale-and-shift", ["BatchNormalization"]),
        ("split", ["Split"]),
        ("reshape", ["Flatten", "Reshape", "Reshape"]),
        ("upsample", ["Resize", "Resize"]),
        ("reduce_mean", ["ReduceMean", "GlobalAveragePool", "ReduceMean", "ReduceMean", "Identity"]),
        ("comparison-moved", ["Less", "Transpose", "Slice", "Cast"]),
    ],
)
def test_readers_get_the_operators_they_expect(name, expected):
    assert operators(name) == expected


def test_mish_is_spelt_for_its_reader():
    assert operators("mish", mish="softplus") == ["Softplus", "Tanh", "Mul"]
    assert "Softplus" not in operators("mish", mish="sigmoid")


def test_a_portable_file_has_no_pooling_indices():
    model = convert(GRAPHS["max_pool_indices-2x2"], Style(portable=True)).skeleton
    assert {len(node.output) for node in model.graph.node} == {1}


def test_an_output_with_an_inputs_name_gets_another():
    x = ops.input(name="x", shape=(3,))
    model = convert(Graph({"x": x}, {"x": ops.relu(x)}), Style()).proto()
    assert run(model, {"x": np.float32([-1, 0, 2])})["x_1"].tolist() == [0, 0, 2]


@pytest.mark.parametrize(
    ("name", "message"), [("host-without-inputs", "runs Python"), ("scatter-add", "--opset 16")]
)
def test_what_a_file_cannot_hold_is_refused_by_its_layers_name(name, message):
    with originating("culprit"):
        graph = CASES[name].graph()
    with pytest.raises(netc.Error, match=f'(?s)"culprit".*{message}'):
        convert(graph, Style(13))


def test_half_precision_is_for_weights_and_maps_but_not_for_heads():
    x, window = ops.input(name="x", shape=(1, 3, 5, 5)), Window.of((1, 1))
    y = ops.relu(ops.conv(x, noise(8, 3, 1, 1), window=window) + noise(8, 1, 1))
    y = ops.conv(y, noise(4, 8, 1, 1), window=window) + noise(4, 1, 1)
    graph, arrays = Graph({"x": x}, {"y": y * 1e5 + 1e6}), {"x": noise(1, 3, 5, 5)}

    model = convert(graph, Style(half=True)).proto()

    assert [node.op_type for node in model.graph.node] == [
        "Cast",
        "Conv",
        "Relu",
        "Conv",
        "Cast",
        "Mul",
        "Add",
    ]
    assert {each.data_type for each in model.graph.initializer if each.dims} == {onnx.TensorProto.FLOAT16}
    assert_same(run(model, arrays), evaluate(graph, arrays), 1e-2)


def test_weights_too_large_for_half_precision_stay_as_they_are():
    x = ops.input(name="x", shape=(2, 3))
    graph, arrays = Graph({"x": x}, {"y": x @ ops.as_value(noise(3, 4) * 1e6)}), {"x": noise(2, 3)}
    assert_same(run(convert(graph, Style(half=True)).proto(), arrays), evaluate(graph, arrays))
