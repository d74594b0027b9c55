"""Run by real Caffe's own Python: one forward and backward pass for each folder named.

A folder holds net.prototxt, inputs.npz and a file named for the phase. It gets results.npz, unless
Caffe refuses the net. Caffe refuses by aborting, so each net has a process of its own.
"""

import os
import resource
import sys
from pathlib import Path

import caffe
import numpy as np


def run(folder):
    net = caffe.Net(str(folder / "net.prototxt"), caffe.TRAIN if (folder / "train").exists() else caffe.TEST)
    layers = list(zip(net._layer_names, net.layers))  # noqa: B905  (Caffe's Python is 3.6)
    blobs = {f"{name} {i}": (layer, blob) for name, layer in layers for i, blob in enumerate(layer.blobs)}
    rng = np.random.RandomState(0)
    for layer, blob in blobs.values():
        blob.data[...] = rng.uniform(
            *((0.5, 1.5) if layer.type == "BatchNorm" else (-0.5, 0.5)), size=blob.data.shape
        )
    results = {"before " + key: blob.data.copy() for key, (_, blob) in blobs.items()}
    for name, array in np.load(str(folder / "inputs.npz")).items():
        net.blobs[name].data[...] = array
    net._forward(0, len(layers) - 1)
    results.update({name: net.blobs[name].data.copy() for name in net.outputs})
    net._backward(len(layers) - 1, 0)
    for key, (layer, blob) in blobs.items():
        results[key] = blob.data
        if layer.type != "BatchNorm":
            results["d " + key] = blob.diff
    np.savez(str(folder / "results.npz"), **results)


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for path in sys.argv[1:]:
    if os.fork() == 0:
        run(Path(path))
        os._exit(0)
    os.wait()
