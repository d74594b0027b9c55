"""Whole nets and training runs on a GPU, against what real Caffe and Darknet computed."""

import numpy as np
import pytest

from netc.backends import GPU_PRECISIONS
from tests.backends.tvm.cuda.cases import FOLDERS, KNOWN_MISSES, check_case
from tests.backends.tvm.cuda.checking import linear_solver

SPREAD = {
    *("unit-conv-group", "unit-deconv-group-dilation", "unit-embed", "unit-lrn-across", "unit-loss-softmax"),
    *("unit-interp", "unit-argmax-flat", "unit-yolo", "unit-region", "unit-route", "unit-shortcut-weighted"),
    *("sgd-sigmoid-itersize-clip", "yolo-mse"),
}


def spread():
    """A few run always, and all with --exhaustive."""
    for folder in FOLDERS:
        for precision in GPU_PRECISIONS:
            always = folder.name in (SPREAD if precision == "fp16" else {"unit-conv-group", "yolo-mse"})
            marks = [pytest.mark.exhaustive] * (not always)
            marks += [pytest.mark.xfail(reason="11 bits are too few")] * (
                (folder.name, precision) in KNOWN_MISSES
            )
            yield pytest.param(
                folder, precision, id=f"{folder.parent.name}/{folder.name}-{precision}", marks=marks
            )


@pytest.mark.parametrize(("folder", "precision"), [*spread()])
def test_a_recorded_case(folder, precision):
    check_case(folder, precision)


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
