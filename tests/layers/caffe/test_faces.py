"""The losses and margins of face recognition, and focal loss, against their papers' formulas."""

from math import pi

import numpy as np
import pytest

import netc
from netc.graph.evaluate import evaluate
from tests.layers.caffe.gradients import finite_differences, loss_and_gradients
from tests.layers.nets import Net, assert_close, input_layer, layer, noise

ITEMS = np.arange(12)
X, W, PROBE, LABELS = noise(12, 3) * 2, noise(4, 3), noise(12, 4, seed=1), ITEMS * ITEMS % 7 % 4
COSINES = np.linspace(-0.99, 0.99, 48).reshape(12, 4)
UNIT = W / np.linalg.norm(W, axis=1, keepdims=True)


def probed(kind, fields, x, weights=None, phase="train"):
    """A net whose objective is the sum of the layer's top times PROBE."""
    product = layer("Eltwise", "y probe", "z", "eltwise_param { operation: PROD } loss_weight: 1")
    inputs = {"x": x, "label": LABELS, "probe": PROBE}
    return Net(layer(kind, "x label", "y", fields) + product, inputs, weights and {"y": weights}, phase)


def assert_computes(net, function):
    """The objective and its gradient are those of `function` of "x"."""
    loss, gradient = loss_and_gradients(net, "x")
    assert loss == pytest.approx(function(net.inputs["x"].astype(np.float64)), 1e-4)
    assert_close(gradient, finite_differences(function, net.inputs["x"]))


def with_own(scores, own):
    scores = scores.copy()
    scores[ITEMS, LABELS] = own
    return scores


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_focal_loss(gamma):
    def loss(x):
        p = (np.exp(x) / np.exp(x).sum(axis=1, keepdims=True))[ITEMS, LABELS][LABELS != 1]
        return np.mean(-0.4 * (1 - p) ** gamma * np.log(p))

    fields = f"focal_loss_param {{ alpha: 0.4 gamma: {gamma} }} loss_param {{ ignore_label: 1 }}"
    assert_computes(Net(layer("FocalLoss", "x label", "y", fields), {"x": PROBE * 4, "label": LABELS}), loss)


def test_focal_loss_is_finite_where_the_net_is_certain():
    net = Net(
        layer("FocalLoss", "x label", "y", "focal_loss_param { gamma: 0.5 }"),
        {"x": [[200, 0]] * 2, "label": [0, 1]},
    )

    assert all(np.isfinite(x).all() for x in loss_and_gradients(net, "x"))


def test_center_loss_moves_a_centre_by_the_mean_of_its_distances_whatever_the_weight():
    fields = "center_loss_param { num_output: 4 } loss_weight: 0.01"
    net = Net(layer("CenterLoss", "x label", "y", fields), {"x": X, "label": LABELS}, {"y": [W]})

    assert_computes(net, lambda x: 0.01 * ((x - W[LABELS]) ** 2).sum() / 24)
    moves = [(W[c] - X[c == LABELS]).sum(axis=0) / (1 + (c == LABELS).sum()) for c in range(4)]
    assert_close(net.step()["d y 0"], moves)


@pytest.mark.parametrize(("kind", "m"), [("SINGLE", 1), ("DOUBLE", 2), ("TRIPLE", 3), ("QUADRUPLE", 4)])
def test_a_softmax(kind, m):
    def margined(x):
        length = np.linalg.norm(x, axis=1)
        angle = np.arccos((x * UNIT[LABELS]).sum(axis=1) / length)
        k = angle * m // pi
        return length * ((-1) ** k * np.cos(m * angle) - 2 * k)

    fields = f"margin_inner_product_param {{ num_output: 4 type: {kind} base: 6 gamma: 0.5 iteration: 3 }}"
    net, blend, own = (
        probed("MarginInnerProduct", fields, X, [W]),
        6 / (1 + 0.5 * 4),
        PROBE[ITEMS, LABELS, None],
    )
    plain = X @ UNIT.T
    loss, gradient = loss_and_gradients(net, "x")

    assert loss == pytest.approx(
        (PROBE * (with_own(plain, margined(X)) + blend * plain)).sum() / (1 + blend), 1e-4
    )
    assert_close(net.step()["d y 0"], PROBE.T @ X)
    # The margin's derivative is a w + b x, and the fork divides it by the length of (a, b).
    derivatives = finite_differences(lambda x: margined(x).sum(), X)
    factors = [
        np.linalg.lstsq(np.transpose([w, x]), d, rcond=None)[0]
        for w, x, d in zip(UNIT[LABELS], X, derivatives, strict=True)
    ]
    margins = own * derivatives / np.linalg.norm(factors, axis=1, keepdims=True)
    assert_close(gradient, (with_own(PROBE, 0) @ UNIT + margins + blend * PROBE @ UNIT) / (1 + blend))


@pytest.mark.parametrize(
    ("kind", "fields", "expected"),
    [
        (
            "MarginInnerProduct",
            "margin_inner_product_param { num_output: 4 base: 12 gamma: 1 lambda_min: 3.5 }",
            [6, 4, 3.5],
        ),
        (
            "LabelSpecificAdd",
            "label_specific_add_param { bias_base: -0.5 bias_gamma: 0.2 bias_min: -1 bias_max: -0.2 }",
            [-0.5, -0.3, -0.2],
        ),
    ],
)
def test_a_margin_anneals_from_run_to_run(kind, fields, expected):
    net = Net(layer(kind, "x label", "y z", fields), {"x": COSINES, "label": LABELS}, phase="train")
    graph = net.lower(trainable=True).graph

    assert [evaluate(graph, net.inputs)["z"].item() for _ in expected] == pytest.approx(expected)


def test_am_softmax_lowers_the_right_cosine_in_training_alone():
    def loss(x):
        own = x[ITEMS, LABELS]
        return (PROBE * with_own(x, own - 0.35 * (own > 0.35))).sum()

    fields = "label_specific_add_param { bias: -0.35 }"
    assert_computes(probed("LabelSpecificAdd", fields, COSINES), loss)
    assert_computes(probed("LabelSpecificAdd", fields, COSINES, phase="test"), lambda x: (PROBE * x).sum())


def test_arcface_adds_to_the_right_angle():
    def loss(x):
        angle = np.arccos(x[ITEMS, LABELS])
        assert 0 < (angle + 0.6 < pi).sum() < len(angle)
        return (
            PROBE
            * with_own(x, np.where(angle + 0.6 < pi, np.cos(angle + 0.6), np.cos(angle) - 0.6 * np.sin(0.6)))
        ).sum()

    assert_computes(probed("CosinAddm", "cosin_add_m_param { m: 0.6 }", COSINES), loss)
    extremes = probed("CosinAddm", "", np.sign(COSINES) * 1.000001)
    assert all(np.isfinite(x).all() for x in loss_and_gradients(extremes, "x"))


@pytest.mark.parametrize("iter_size", [1, 2])
def test_normalized_weights_descend_from_their_unit_length(iter_size, backend):
    net = input_layer(x=X.shape, target=PROBE.shape) + layer("Normalize", "x", "unit")
    net += layer(
        "InnerProduct", "unit", "y", "inner_product_param { num_output: 4 normalize: true bias_term: false }"
    )
    net += layer("EuclideanLoss", "y target", "loss")
    text = f'net_param {{ {net} }} base_lr: 0.1 lr_policy: "fixed" weight_decay: 0.5 iter_size: {iter_size}'
    solver = netc.solver(text.encode(), backend=backend, threads=1)
    solver.step({"x": X, "target": PROBE})
    solver.blobs["y"][0][...] = W

    solver.step({"x": X, "target": PROBE})

    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert list(solver.blobs) == ["y"]
    assert_close(solver.blobs["y"][0], UNIT - 0.1 * ((unit @ UNIT.T - PROBE).T @ unit / 12 + 0.5 * UNIT))
