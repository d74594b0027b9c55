"""A pycaffe program, which runs as it is or under `netc python`. It prints its iterations' times as JSON.

Usage: pycaffe_program.py forward COUNT MODEL WEIGHTS HEIGHT WIDTH
       pycaffe_program.py dream COUNT MODEL WEIGHTS LAYER HEIGHT WIDTH
       pycaffe_program.py train COUNT SOLVER
Real Caffe runs it on Python 3.6.
"""

import json
import sys
import time

import caffe
import numpy as np

OCTAVES, OCTAVE_SCALE, STEPS = 4, 1.4, 10


def forward(count, model, weights, height, width):
    net = caffe.Net(model, weights, caffe.TEST)
    picture = np.random.rand(1, 3, int(height), int(width)).astype(np.float32)
    net.blobs[net.inputs[0]].reshape(*picture.shape)
    for _ in range(int(count)):
        net.blobs[net.inputs[0]].data[...] = picture
        yield net.forward()


def dream(count, model, weights, layer, height, width):
    """Gradient ascent on a picture at each of several sizes, so many times. The net needs force_backward."""
    net = caffe.Net(model, weights, caffe.TEST)
    source, target = net.blobs[net.inputs[0]], net.blobs[layer]
    for _ in range(int(count)):
        for octave in reversed(range(OCTAVES)):
            source.reshape(1, 3, *(round(int(side) / OCTAVE_SCALE**octave) for side in (height, width)))
            source.data[...] = np.random.randn(*source.data.shape) * 30
            for _ in range(STEPS):
                net.forward(end=layer)
                target.diff[...] = target.data
                net.backward(start=layer)
                source.data[...] += source.diff * (1.5 / np.abs(source.diff).mean())
        yield


def train(count, path):
    solver = caffe.get_solver(path)
    for _ in range(int(count)):
        solver.step(1)
        yield [solver.net.blobs[name].data for name in solver.net.outputs]


if __name__ == "__main__":
    moments = [time.perf_counter()]
    moments.extend(time.perf_counter() for _ in globals()[sys.argv[1]](*sys.argv[2:]))
    print(json.dumps(np.diff(moments).tolist()))
