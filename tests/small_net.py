"""A Caffe net whose results can be worked out by hand, for tests of everything around the layers."""

import io

import numpy as np

from netc.frontends.caffe import write_caffemodel
from netc.proto.schema import NetParameter

PROTOTXT = """name: "small"
layer { name: "input" type: "Input" top: "data" input_param { shape { dim: [1, 2, 3, 3] } } }
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 1 kernel_size: 1 }
}
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "twice" type: "Power" bottom: "conv" top: "twice" power_param { scale: 2 } }
layer { name: "sum" type: "Eltwise" bottom: "conv" bottom: "twice" top: "sum" }
layer { name: "drop" type: "Dropout" bottom: "sum" top: "sum" include { phase: TRAIN } }
"""
BLOBS = {"conv": [np.array([1, -1], np.float32).reshape(1, 2, 1, 1), np.array([0.5], np.float32)]}


def caffemodel(blobs=BLOBS):
    file = io.BytesIO()
    write_caffemodel(file, NetParameter(layer=[{"name": name} for name in blobs]), blobs)
    return file.getvalue()


def data(shape=(1, 2, 3, 3)):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def conv(x):
    """The blob "conv". The output, "sum", is three times this."""
    return np.maximum(x[:, :1] - x[:, 1:] + 0.5, 0)
