"""A small training job in the working directory, and the means to run it and to read what it wrote."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from netc.cli import main
from netc.data import databases
from netc.frontends import weights_source
from netc.frontends.caffe import read_weights
from netc.proto.schema import Datum

NETC = [sys.executable, "-m", "netc"]
QUICK = ["--backend", "onnxruntime", "--threads", "1", "--no-chart"]

DATA = """layer {{ name: "data" type: "Data" top: "data" top: "label" transform_param {{ scale: 0.01 }}
                   data_param {{ source: "db" backend: LMDB batch_size: {batch} }} }}"""
NET = """{data}
layer {{ name: "conv" type: "Convolution" bottom: "data" top: "conv"
         convolution_param {{ num_output: 4 kernel_size: 3 weight_filler {{ type: "xavier" }} }} }}
layer {{ name: "tanh" type: "TanH" bottom: "conv" top: "conv" }}
layer {{ name: "hidden" type: "InnerProduct" bottom: "conv" top: "hidden"
         inner_product_param {{ num_output: {width} weight_filler {{ type: "xavier" }} }} }}
layer {{ name: "scores" type: "InnerProduct" bottom: "hidden" top: "scores"
         inner_product_param {{ num_output: 3 weight_filler {{ type: "xavier" }} }} }}
layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss" }}
layer {{ name: "accuracy" type: "Accuracy" bottom: "scores" bottom: "label" top: "accuracy"
         include {{ phase: TEST }} }}
"""
SOLVER = {
    "net": '"net.prototxt"',
    "base_lr": 0.01,
    "lr_policy": '"fixed"',
    "momentum": 0.5,
    "max_iter": 6,
    "random_seed": 1,
    "snapshot_prefix": '"out"',
}


def write_database(path="db", count=30, side=6, labels=(0, 1, 2), kind="lmdb"):
    """Noise, in which the label is the brightest row."""

    def record(number):
        label = labels[number % len(labels)]
        pixels = np.random.default_rng(number).integers(0, 100, (side, side), np.uint8)
        pixels[label % side] += 100
        datum = Datum(channels=1, height=side, width=side, data=pixels.tobytes(), label=label)
        return b"%08d" % number, datum.SerializeToString()

    databases.write(Path(path), kind, map(record, range(count)))


def write_job(batch=4, width=8, data=None, **settings):
    """net.prototxt and solver.prototxt, with a setting on each line. A setting of None is left out."""
    if data is None and not Path("db").exists():
        write_database()
    Path("net.prototxt").write_text(NET.format(data=data or DATA.format(batch=batch), width=width))
    lines = (f"{key}: {value}\n" for key, value in (SOLVER | settings).items() if value is not None)
    Path("solver.prototxt").write_text("".join(lines))


def train(*arguments):
    return main(["train", "solver.prototxt", *QUICK, *arguments])


def start_training(*arguments, launcher=(), **options):
    command = [*launcher, *NETC, "train", "solver.prototxt", *QUICK, *arguments]
    return subprocess.Popen(command, **{"stderr": subprocess.PIPE, "text": True, **options})


def wait_for(process, text):
    """Read a run's log up to a line with `text`."""
    assert any(text in line for line in process.stderr), f"the run ended without saying {text}"


def run_caffe(caffe, *arguments, program="caffe"):
    run = subprocess.run([caffe / program, *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stderr


def blobs(path):
    """A weights file's arrays, by layer and number."""
    layers = read_weights(weights_source(path)).blobs
    return {(name, i): array for name, arrays in layers.items() for i, array in enumerate(arrays)}


def error(actual, expected):
    """The largest difference, relative to each expected value plus their root mean square."""
    assert actual.size == expected.size
    actual, expected = actual.ravel(), expected.ravel().astype(np.float64)
    return np.max(np.abs(actual - expected) / (np.abs(expected) + np.sqrt(np.mean(expected**2)) + 1e-12))


def distance(path, expected_path):
    """The largest `error` between the blobs of two weights files."""
    actual, expected = blobs(path), blobs(expected_path)
    assert actual.keys() == expected.keys() != set()
    return np.max([error(actual[key], expected[key]) for key in expected])
