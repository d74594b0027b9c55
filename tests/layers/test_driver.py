import numpy as np
import pytest

import netc
from netc.graph import Dim
from netc.graph.evaluate import evaluate
from tests.layers.nets import Net, assert_close, layer, noise

X = {"x": noise(2, 3)}
DENSE = 'inner_product_param { num_output: 3 weight_filler { type: "xavier" } }'
TRAIN_VAL = (
    layer("Data", "", "data label", 'data_param { source: "absent" }')
    + layer("InnerProduct", "data", "scores", DENSE)
    + layer("SoftmaxWithLoss", "scores label", "loss")
)


def test_layers_that_the_outputs_do_not_need_are_cut_away_with_their_inputs():
    net = Net(layer("ReLU") + layer("Unheard", "y other", "z"), X | {"other": noise(1)})
    graph = net.lower(outputs=["y"]).graph
    assert (list(graph.inputs), list(graph.outputs)) == (["x"], ["y"])


def test_an_output_has_its_value_after_in_place_layers_on_its_views():
    text = layer("Power") + layer("Flatten", "y", "flat") + layer("AbsVal", "flat", "flat", name="abs")
    assert_close(Net(text, X).run(outputs=["y"])["y"], abs(X["x"]))


def test_cutting_does_not_change_the_initial_values():
    net = Net(layer("InnerProduct", "x", "a", DENSE) + layer("InnerProduct", "x", "b", DENSE), X)
    assert_close(net.run(outputs=["b"])["b"], net.run()["b"])


def test_what_the_last_layer_silences_is_the_output_if_nothing_else_is():
    assert list(Net(layer("ReLU") + layer("Silence", "y", ""), X).run()) == ["y"]


def test_a_data_layers_tops_become_inputs_and_its_labels_follow_the_batch():
    graph = Net(TRAIN_VAL).lower(inputs={"data": ("N", 5)}).graph
    assert graph.inputs["label"].shape[0] is graph.inputs["data"].shape[0]
    assert isinstance(graph.inputs["label"].shape[0], Dim)


def test_an_unknown_data_layer_is_no_obstacle_once_its_tops_are_named():
    net = Net(layer("BoxData", "", "data boxes") + layer("ReLU", "data"))
    assert list(net.lower(inputs={"data": (1, 2)}, outputs=["y"]).graph.inputs) == ["data"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, '(?s)1:1: .* does not tell the shape of "data".*--shape data='),
        ({"inputs": {"date": (1, 5)}}, '(?s)no input called "date".*Did you mean "data"'),
        ({"inputs": {"data": (1, 5), "scores": (1, 3)}}, 'no input called "scores"'),
        ({"outputs": ["score"]}, '(?s)no blob called "score".*Did you mean "scores"'),
        ({"inputs": {"data": (1, "C")}}, '2:1: .*"scores" fixes a size that was asked to be dynamic'),
        ({"inputs": {"data": (0, 5)}}, r"has the shape \[0, 5\]"),
    ],
)
def test_a_request_that_does_not_fit_the_net_is_named(options, message):
    with pytest.raises(netc.Error, match=message):
        Net(TRAIN_VAL).lower(**options)


def test_all_unsupported_types_are_reported_at_once():
    python = 'python_param { module: "os" layer: "Mine" }'
    text = layer("Relu", "x", "a") + layer("Python", "a", "b", python) + layer("Relu", "b", "c")
    with pytest.raises(netc.Error) as caught:
        Net(text, X).lower()
    assert [error.where.line for error in caught.value.errors] == [2, 3]
    assert 'Did you mean "ReLU"' in str(caught.value)


def test_the_objective_weighs_every_top_and_counts_a_loss_without_one():
    text = layer("AbsVal", fields="loss_weight: 3") + layer("EuclideanLoss", "x other", "")
    lowered = Net(text, X | {"other": noise(2, 3)}).lower()
    graph = type(lowered.graph)(lowered.graph.inputs, {"objective": lowered.objective})
    total = evaluate(graph, X | {"other": X["x"] + 1})["objective"]
    assert_close(total, 3 * abs(X["x"]).sum() + 6 / 4)
    assert lowered.loss_weights == {"y": 3}


def test_propagate_down_stops_the_gradient_at_that_bottom():
    text = layer("Bias", "x", "a") + layer("Bias", "x", "b")
    text += layer("Eltwise", "a b", "y", "propagate_down: [false, true] loss_weight: 1")
    results = Net(text, X).step()
    assert (list(results["d a 0"]), list(results["d b 0"])) == ([0, 0, 0], [2, 2, 2])


def test_a_layers_own_phase_outranks_the_nets():
    y = Net(layer("Dropout", fields="phase: TRAIN"), {"x": np.ones(1000)}).run()["y"]
    assert set(y) == {0, 2}


def test_dropout_draws_a_new_mask_on_each_run_from_its_seed(backend):
    net = Net(
        layer("Dropout", fields="dropout_param { dropout_ratio: 0.75 }"), {"x": np.ones(4000)}, phase="train"
    )
    module = net.load().compile(backend, threads=1)
    first, second = (module.run(net.inputs)["y"] for _ in range(2))
    assert set(first) == {0, 4} and abs(first.mean() - 1) < 0.1
    assert (first != second).any() and (first == net.run()["y"]).all()


def test_recurrent_state_goes_on_from_run_to_run_but_not_in_a_file(backend):
    fields = 'recurrent_param { num_output: 4 weight_filler { type: "uniform" } }'
    x, cont = noise(4, 2, 3), np.ones((4, 2), np.float32)
    whole = Net(layer("LSTM", "x cont", "y", fields), {"x": x, "cont": cont})
    half = Net(whole.layers, {"x": x[:2], "cont": cont[:2]})
    module = half.load().compile(backend, threads=1)
    halves = [module.run({"x": part, "cont": cont[:2]})["y"] for part in (x[:2], x[2:])]
    assert_close(np.concatenate(halves), whole.run()["y"])
    assert not half.lower(stateful=False).graph.updates


def test_a_very_deep_net_lowers():
    text = "".join(layer("ReLU", "x", "x", name=f"relu{i}") for i in range(3000))
    assert_close(Net(text, X).run()["x"], X["x"].clip(0))


def test_a_view_has_the_last_write_to_any_other_view():
    text = (
        layer("Power") + layer("Flatten", "y", "a") + layer("Flatten", "a", "b", "flatten_param { axis: 0 }")
    )
    text += layer("AbsVal", "b", "b", name="abs") + layer(
        "Power", "b", "b", "power_param { shift: 1 }", "shift"
    )
    blobs = Net(text, X).run(outputs=["y", "a", "b"])
    for name, shape in ("y", (2, 3)), ("a", (2, 3)), ("b", (6,)):
        assert_close(blobs[name], abs(X["x"]).reshape(shape) + 1)
