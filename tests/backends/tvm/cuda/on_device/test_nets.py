"""Whole nets and training runs on a GPU, against what real Caffe and Darknet computed."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import netc
from benchmarks.gpu.__main__ import main as build_bundle
from netc.backends.tvm.cuda.card import Card
from tests import test_zoo
from tests.backends.tvm.deployment import bare_python
from tests.reference import cases
from tests.train import test_caffe_cases, test_darknet_cases
from tests.zoo.case import Case

SPREAD = {
    *("unit-conv-group", "unit-deconv-group-dilation", "unit-embed", "unit-lrn-across", "unit-loss-softmax"),
    *("unit-interp", "unit-argmax-flat", "unit-yolo", "unit-region", "unit-route", "unit-shortcut-weighted"),
    *("sgd-sigmoid-itersize-clip", "yolo-mse"),
}


def spread(parameters):
    """A few run always, and all with --exhaustive."""
    return [
        each if each.values[0] is None or each.values[0].name in SPREAD
        else pytest.param(*each.values, id=each.id, marks=pytest.mark.exhaustive)
        for each in parameters
    ]  # fmt: skip


UNITS = [each for each in test_zoo.cases() if "/unit-" in each.id]


@pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")
@pytest.mark.parametrize("folder", spread(UNITS))
def test_a_unit_case(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    case = Case.load(folder)
    weights = case.weights(tmp_path)
    for outputs in {tuple(sorted(names)) for names in (case.spec["outputs"], case.blobs())}:
        assert test_zoo.wrong_blobs(case, weights, "tvm", outputs, "cuda") == {}


@pytest.mark.parametrize("folder", spread(cases("zoo/caffe-train/*")))
def test_a_run_matches_caffes(folder, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test_caffe_cases.check(folder, tmp_path, capsys, "--backend", "tvm", "--device", "cuda")


@pytest.mark.parametrize("folder", spread(cases("zoo/darknet-train/*")))
def test_five_updates_match_darknets(folder, tmp_path):
    test_darknet_cases.check(folder, "tvm", tmp_path, device="cuda")


SOLVER = """base_lr: {rate} lr_policy: "fixed" random_seed: 1 net_param {{
    layer {{ name: "in" type: "Input" top: "x" top: "y" input_param {{ shape {{ dim: [4, 8] }} }} }}
    layer {{ name: "ip" type: "InnerProduct" bottom: "x" top: "ip"
        inner_product_param {{ num_output: 8 weight_filler {{ type: "xavier" }} }} }}
    layer {{ name: "loss" type: "EuclideanLoss" bottom: "ip" bottom: "y" top: "loss"
        loss_weight: {weight} }} }}"""


def linear_solver(folder, weight, **options):
    """Whatever the `weight` of its loss, its updates are the same."""
    Path(folder, "solver.prototxt").write_text(SOLVER.format(rate=0.1 / weight, weight=weight))
    batch = dict(zip("xy", np.random.default_rng(0).standard_normal((2, 4, 8), np.float32), strict=True))
    return netc.solver(folder / "solver.prototxt", backend="tvm", **options), batch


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


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        (["--jobs", "YOLOv4-tiny", "LeNet update", "--precision", "fp16"], 3),
        pytest.param([], 24, marks=pytest.mark.exhaustive),
    ],
)
def test_the_bundle_checks_and_times_with_nothing_but_numpy(options, rows, shared, tmp_path, monkeypatch):
    monkeypatch.setenv("NETC_CACHE", str(tmp_path))  # The command changes it.
    build_bundle([str(bundle := tmp_path / "bundle.zip"), "--tiny", "--arch", Card(0).arch, *options])
    python, environment = bare_python(tmp_path)

    table = subprocess.check_output([*python, bundle], env=environment, text=True)

    print(table)
    assert len(re.findall(r"\| \d\.\de[-+]\d+ \| \d+\.\d+ \|", table)) == rows
    assert bundle.stat().st_size < 64 << 20
