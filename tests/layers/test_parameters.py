import numpy as np
import pytest

import netc
from netc.errors import InputWarning
from netc.graph.evaluate import evaluate
from tests.layers.nets import Net, assert_close, layer, noise

X = {"x": noise(2, 3)}
W, B = noise(3, 3), noise(3)


def dense(bottom, top, fields=""):
    return layer("InnerProduct", bottom, top, f"{fields} inner_product_param {{ num_output: 3 }}")


TWO = dense("x", "first") + dense("first", "second")


def test_constants_are_the_given_arrays_and_variables_are_copies():
    net = Net(dense("x", "y"), X, {"y": [W, B]})
    assert net.lower().blobs["y"][0] is W
    assert not np.shares_memory(net.lower(trainable=True).blobs["y"][0], W)


def test_a_test_net_uses_the_training_nets_very_arrays():
    training = Net(TWO, X).lower(trainable=True)
    testing = Net(dense("x", "first"), X).lower(trainable=True, shared=training.blobs)
    training.blobs["first"][1][...] = 7
    assert_close(evaluate(testing.graph, X)["first"], np.full((2, 3), 7))


def test_a_test_net_that_does_not_fit_the_training_net_is_an_error():
    shared = Net(TWO, X).lower(trainable=True).blobs
    with pytest.raises(netc.Error, match=r"needs \[3, 5\] for blob 0, but the training net has \[3, 3\]"):
        Net(TWO, {"x": noise(2, 5)}).lower(trainable=True, shared=shared)


def test_old_files_four_axes_fit():
    net = Net(dense("x", "y"), X, {"y": [W.reshape(1, 1, 3, 3), B.reshape(1, 1, 1, 3)]})
    assert_close(net.run()["y"], X["x"] @ W.T + B)


def test_blobs_in_the_prototxt_are_weights_until_a_file_replaces_them():
    text = layer("Bias", fields="blobs { shape { dim: 3 } data: [1, 2, 3] }")
    assert_close(Net(text, X).run()["y"], X["x"] + [1, 2, 3])
    assert_close(Net(text, X, {"y": [B]}).run()["y"], X["x"] + B)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"first": [W, B], "secnod": [W, B]}, '(?s)3:9: .*"second" has no weights in.*Did you mean "secnod"'),
        (
            {"first": [W, B], "second": [W[:2], B]},
            r"needs \[3, 3\] for blob 0, but net.caffemodel has \[2, 3\]",
        ),
        ({"first": [W, B], "second": [W]}, r"has 2 blob\(s\), but net.caffemodel has 1"),
        ({"first": [W, B, B], "second": [W, B]}, r"has 2 blob\(s\), but net.caffemodel has 3"),
        ({"other": [W]}, '(?s)"first" has no weights.*"second" has no weights'),
    ],
)
def test_weights_that_do_not_fit_are_an_error(weights, message):
    with pytest.raises(netc.Error, match=message):
        Net(TWO, X, weights).lower()


def test_another_nets_weights_get_a_short_report():
    text = "".join(dense("x", f"y{i}") for i in range(50))
    with pytest.raises(netc.Error, match="40 more such faults") as caught:
        Net(text, X, {"other": [W]}).lower()
    assert len(caught.value.errors) == 11


def test_a_start_for_training_lists_how_the_weights_fitted():
    weights = {"first": [W, B], "second": [W[:2], B[:2]], "gone": [W]}
    loading = Net(TWO + dense("second", "new"), X, weights).lower(trainable=True, partial=True).loading
    assert (loading.loaded, loading.missing, loading.unused) == (["first"], ["new"], ["gone"])
    assert {error.where.line for error in loading.misfits} == {3}


def test_unused_weights_are_a_warning_unless_their_layer_was_cut_away(recwarn):
    Net(TWO, X, {"first": [W, B], "second": [W, B]}).lower(outputs=["first"])
    assert not recwarn
    with pytest.warns(InputWarning, match="no use for the weights of second"):
        Net(dense("x", "first"), X, {"first": [W, B], "second": [W, B]}).lower()


def test_a_frozen_layer_that_spells_out_its_values_needs_no_weights():
    text = dense("x", "a") + layer(
        "Scale", "a", "y", "param { lr_mult: 0 } scale_param { filler { value: 2 } }"
    )
    with pytest.warns(InputWarning, match="keeps the values of its filler"):
        assert_close(Net(text, X, {"a": [W, B]}).run()["y"], 2 * (X["x"] @ W.T + B))


def test_a_shared_blob_is_listed_once_with_any_sharers_multipliers():
    text = dense("x", "a", 'param { name: "w" lr_mult: 2 }') + dense(
        "a", "b", 'param { name: "w" decay_mult: 0 }'
    )
    parameters = Net(text + layer("BatchNorm", "b", "c"), X).lower(trainable=True).parameters
    listed = [(p.layer, p.index, p.lr_mult, p.decay_mult) for p in parameters]
    assert listed[:4] == [("a", 0, 2, 0), ("a", 1, 1, 1), ("b", 1, 1, 1), ("c", 0, 0, 1)]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (dense("a", "b", 'param { name: "w" lr_mult: 3 }'), "lr_mult of 3, but an earlier layer gave 2"),
        (
            layer("Bias", "a", "b", 'param { name: "w" }'),
            r'needs \[3\] for "w", which is \[3, 3\] in layer "a"',
        ),
    ],
)
def test_sharers_must_agree(second, message):
    with pytest.raises(netc.Error, match=message):
        Net(dense("x", "a", 'param { name: "w" lr_mult: 2 }') + second, X).lower(trainable=True)


def test_batch_norms_that_share_their_sums_each_add_to_them():
    fields = 'param { name: "m" } param { name: "v" } param { name: "f" }'
    fields += " batch_norm_param { moving_average_fraction: 0.5 }"
    text = layer("BatchNorm", "x", "a", fields) + layer("BatchNorm", "x", "b", fields)
    results = Net(text, X, phase="train").step()
    assert_close(results["a 0"], 1.5 * X["x"].mean(0))
    assert results["a 2"] == 1.5
