"""Small nets with seeded fillers, and the means to run an export of one."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

import netc
from netc.frontends import darknet, model_source
from tests.export import consumers
from tests.small_net import caffemodel

HEAD = """
[convolutional]
filters=14
size=1
activation=linear
[yolo]
mask={}
anchors=8,10, 14,12, 30,24, 40,44
classes=2
num=4
"""

YOLO = f"""[net]
width=32
height=24
channels=3
[convolutional]
batch_normalize=0
filters=8
size=3
stride=4
pad=1
activation=mish
[maxpool]
size=2
stride=2
{HEAD.format("2,3")}
[route]
layers=1
[upsample]
stride=2
[route]
layers=-1,0
{HEAD.format("0,1")}""".encode()

CLASSIFIER = b"""
name: "small"
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: [1, 3, 8, 8] } } }
layer {
  name: "conv1" type: "Convolution" bottom: "data" top: "features"
  convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } bias_filler { value: 1 } }
}
layer { name: "relu1" type: "ReLU" bottom: "features" top: "features" }
layer {
  name: "pool1" type: "Pooling" bottom: "features" top: "pooled"
  pooling_param { pool: AVE kernel_size: 3 stride: 2 }
}
layer {
  name: "fc" type: "InnerProduct" bottom: "pooled" top: "scores"
  inner_product_param { num_output: 5 weight_filler { type: "xavier" } }
}
layer { name: "softmax" type: "Softmax" bottom: "scores" top: "prob" }
"""


def weights_for(text):
    """The contents of a weights file that holds the net's seeded initial values."""
    blobs = netc.load(text).lower().blobs
    if not text.startswith(b"[net]"):
        return caffemodel(blobs)
    with TemporaryDirectory() as folder:
        darknet.load(model_source(text)).save(path := Path(folder, "net.weights"), blobs, 0)
        return path.read_bytes()


def pictures(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def run(model, *arrays):
    """The outputs of a model that passes onnx's full check, for its inputs in order."""
    onnx.checker.check_model(model, full_check=True)
    inputs = {tensor.name: array for tensor, array in zip(model.graph.input, arrays, strict=True)}
    return consumers.onnxruntime(model.SerializeToString(), inputs)


def metadata(model):
    return {entry.key: entry.value for entry in model.metadata_props}
