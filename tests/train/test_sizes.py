"""Training on inputs whose size changes: the updates are those of nets that are built for each size alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from netc.backends.tvm.cpu import runtime
from netc.graph.family import Family
from tests.train.squares import DETECTOR, write_cfg

SEGMENTER = b"""
base_lr: 0.05 momentum: 0.9 lr_policy: "fixed" random_seed: 1 max_iter: 9 snapshot_after_train: false
net_param {
  layer { name: "in" type: "Input" top: "data" top: "label"
          input_param { shape { dim: [2, 3, 16, 16] } shape { dim: [2, 1, 16, 16] } } }
  layer { name: "a" type: "Convolution" bottom: "data" top: "a"
          convolution_param { num_output: 16 kernel_size: 3 pad: 1 weight_filler { type: "xavier" } } }
  layer { name: "n" type: "BatchNorm" bottom: "a" top: "a" }
  layer { name: "p" type: "Pooling" bottom: "a" top: "p" pooling_param { kernel_size: 2 stride: 2 } }
  layer { name: "up" type: "Deconvolution" bottom: "p" top: "up"
          convolution_param { num_output: 3 kernel_size: 4 stride: 2 weight_filler { type: "xavier" } } }
  layer { name: "cut" type: "Crop" bottom: "up" bottom: "data" top: "cut" crop_param { offset: 1 } }
  layer { name: "loss" type: "SoftmaxWithLoss" bottom: "cut" bottom: "label" top: "loss" }
}"""


def detector(backend):
    solver = netc.solver(write_cfg(DETECTOR + "random=1"), backend=backend, threads=2)
    rng = np.random.default_rng(0)
    for array in (array for arrays in solver.blobs.values() for array in arrays if array.ndim > 1):
        array[...] = rng.normal(0, 0.1, array.shape)
    boxes = np.tile(np.array([0.5, 0.5, 0.3, 0.3, 1], np.float32), (8, 1, 1))
    sizes = (96, 96), (64, 96), (96, 64), (64, 64), (128, 96), (96, 96)
    return solver, [{"data": rng.random((8, 3, *size), np.float32), "boxes": boxes} for size in sizes]


def segmenter(backend):
    rng, sizes = np.random.default_rng(0), ((25, 25), (23, 27), (31, 21), (21, 35), (27, 29), (25, 25))
    batches = [{"data": rng.random((2, 3, *n)), "label": rng.integers(0, 3, (2, 1, *n))} for n in sizes]
    return netc.solver(SEGMENTER, backend=backend, threads=2), batches


@pytest.mark.parametrize("backend", ["tvm", None])
@pytest.mark.parametrize("job", [detector, segmenter])
def test_later_sizes_compile_nothing_and_update_as_fixed_ones_do(job, backend, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Family, "lower", lambda _, lower, shapes: lower(shapes))
        reference, batches = job("onnxruntime")
        expected = [reference.step(batch) for batch in batches]
    kernels, start = [], runtime.start
    monkeypatch.setattr(
        runtime, "start", lambda e, *more: kernels.append({*e.key.kernels}) or start(e, *more)
    )
    solver, _ = job(backend)

    assert_allclose([solver.step(batch) for batch in batches], expected, rtol=1e-3)
    for name, arrays in reference.blobs.items():
        for ours, theirs in zip(solver.blobs[name], arrays, strict=True):
            assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
    if backend:
        assert len(kernels) == 5
        assert set().union(*kernels) == set().union(*kernels[:2])
