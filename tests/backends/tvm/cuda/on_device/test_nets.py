"""Whole nets and training runs on a GPU, against what real Caffe and Darknet computed."""

import numpy as np
import pytest

from tests.backends.tvm.cuda.checking import linear_solver
from tests.zoo.caffe_training import check_run
from tests.zoo.case import Case, own_cases
from tests.zoo.darknet_training import check_updates

SPREAD = {
    *("unit-conv-group", "unit-deconv-group-dilation", "unit-embed", "unit-lrn-across", "unit-loss-softmax"),
    *("unit-interp", "unit-argmax-flat", "unit-yolo", "unit-region", "unit-route", "unit-shortcut-weighted"),
    *("sgd-sigmoid-itersize-clip", "yolo-mse"),
}


def spread(parameters):
    """A few run always, and all with --exhaustive."""
    return [
        each if each.values[0].name in SPREAD
        else pytest.param(*each.values, id=each.id, marks=pytest.mark.exhaustive)
        for each in parameters
    ]  # fmt: skip


@pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")
@pytest.mark.parametrize("folder", spread(own_cases("*/unit-*")))
def test_a_unit_case(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    case = Case.load(folder)
    weights = case.weights(tmp_path)
    for outputs in {tuple(sorted(names)) for names in (case.spec["outputs"], case.blobs())}:
        assert case.wrong_blobs(weights, outputs, "tvm", "cuda") == {}


@pytest.mark.parametrize("folder", spread(own_cases("caffe-train/*")))
def test_a_run_matches_caffes(folder, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_run(folder, tmp_path, capsys, "--backend", "tvm", "--device", "cuda")


@pytest.mark.parametrize("folder", spread(own_cases("darknet-train/*")))
def test_five_updates_match_darknets(folder, tmp_path):
    check_updates(folder, "tvm", tmp_path, device="cuda")


def weights_after(updates, *arguments, **options):
    solver, batch = linear_solver(*arguments, **options)
    for _ in range(updates):
        solver.step(batch)
    return solver.blobs["ip"][0]


def test_loss_scaling_keeps_gradients_that_fp16_would_lose(tmp_path):
    ours = weights_after(3, tmp_path, 1e-7, device="cuda", precision="fp16")
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, weights_after(3, tmp_path, 1e-7), atol=1e-3)


def test_updates_that_overflow_are_left_out_until_the_scale_fits(tmp_path):
    solver, batch = linear_solver(tmp_path, 1000, device="cuda", precision="fp16")
    solver.step(batch)
    start, skipped = solver.blobs["ip"][0].copy(), 1
    while np.array_equal(solver.blobs["ip"][0], start) and skipped < 20:
        solver.step(batch)
        skipped += 1

    gradient = np.abs(batch["x"] @ start.T - batch["y"]).max() * 1000 / 4
    assert skipped - 1 == np.ceil(np.log2(gradient * 1024 / 65504)) > 1
    np.testing.assert_allclose(solver.blobs["ip"][0], weights_after(1, tmp_path, 1000), atol=1e-3)
