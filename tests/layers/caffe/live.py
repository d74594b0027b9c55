"""Nets run by real Caffe, and netc's results held against its."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.layers.nets import assert_close, layer


def probed(name):
    """A learned offset on the input `name`, whose gradient is therefore the input's."""
    return layer("Bias", name, f"{name}+", "bias_param { axis: 0 num_axes: -1 }")


def scored(name):
    """A loss on a blob, whose gradient differs from element to element."""
    return layer("Power", name, f"{name}^", "power_param { power: 3 scale: 0.5 shift: 0.3 } loss_weight: 0.5")


def run_caffe(caffe, nets, scratch):
    """For each net: Caffe's arrays, keyed as `Net.step` keys them, or None if Caffe refuses it."""
    folders = [scratch / str(number) for number in range(len(nets))]
    for folder, net in zip(folders, nets, strict=True):
        folder.mkdir()
        (folder / "net.prototxt").write_text(net.text)
        (folder / net.phase).touch()
        np.savez(folder / "inputs.npz", **net.inputs)
    command = [caffe / "python", "-I", Path(__file__).with_name("pycaffe_oracle.py"), *folders]
    quiet = {"GLOG_minloglevel": "2", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(command, env=os.environ | quiet, check=True)
    paths = [folder / "results.npz" for folder in folders]
    return [dict(np.load(path)) if path.exists() else None for path in paths]


def with_weights_of(expected, net):
    weights = {}
    for key, array in expected.items():
        if key.startswith("before "):
            weights.setdefault(key.split()[1], []).append(array)
    return replace(net, weights=weights)


def assert_like_caffe(net, expected):
    """The same outputs, gradients and updated blobs."""
    actual = with_weights_of(expected, net).step()
    assert set(actual) == {key for key in expected if not key.startswith("before ")}
    # A gradient that cancels to 0, as a bias's does before a batch norm, is left with the others' rounding.
    floor = 0.01 * max(
        (abs(array).max() for key, array in expected.items() if key.startswith("d ")), default=0
    )
    for key, array in actual.items():
        assert_close(array, expected[key], f"{key} in\n{net.text}", 1e-3 + floor * key.startswith("d "))
