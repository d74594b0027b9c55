"""A small net with the joins and activations of real ones, and inputs for it."""

import io

import numpy as np

import netc
from netc.frontends.caffe import write_caffemodel
from netc.proto.schema import NetParameter

# Name, bottom, channels, filters, size, groups.
CONVOLUTIONS = [
    ("first", "data", 3, 16, 3, 1),
    ("leaky", "pool", 16, 16, 3, 1),
    ("depthwise", "leaky", 16, 16, 3, 16),
    ("linear", "depthwise", 16, 16, 1, 1),
    ("last", "joined", 32, 32, 1, 1),
]
AFTER = {
    "first": """layer { name: "scale" type: "Scale" bottom: "first" top: "first"
                scale_param { bias_term: true } }
        layer { name: "relu1" type: "ReLU" bottom: "first" top: "first" }
        layer { name: "pool" type: "Pooling" bottom: "first" top: "pool"
                pooling_param { kernel_size: 2 stride: 2 } }""",
    "leaky": """layer { name: "relu2" type: "ReLU" bottom: "leaky" top: "leaky"
                relu_param { negative_slope: 0.1 } }""",
    "depthwise": 'layer { name: "relu3" type: "ReLU" bottom: "depthwise" top: "depthwise" }',
    "linear": """layer { name: "sum" type: "Eltwise" bottom: "pool" bottom: "linear" top: "sum" }
        layer { name: "joined" type: "Concat" bottom: "sum" bottom: "leaky" top: "joined" }""",
    "last": """layer { name: "relu4" type: "ReLU" bottom: "last" top: "last" }
        layer { name: "mean" type: "Pooling" bottom: "last" top: "mean"
                pooling_param { pool: AVE global_pooling: true } }
        layer { name: "scores" type: "InnerProduct" bottom: "mean" top: "scores"
                inner_product_param { num_output: 10 } }""",
}
PROTOTXT = 'layer { name: "data" type: "Input" top: "data" input_param { shape { dim: [1, 3, 12, 12] } } }\n'
for name, bottom, _, filters, size, groups in CONVOLUTIONS:
    PROTOTXT += f"""layer {{ name: "{name}" type: "Convolution" bottom: "{bottom}" top: "{name}"
        convolution_param {{ num_output: {filters} kernel_size: {size} pad: {size // 2} group: {groups} }} }}
        {AFTER[name]}\n"""
LAYERS = (*(name for name, *_ in CONVOLUTIONS), "scores")


def blobs():
    rng = np.random.default_rng(0)
    shapes = {name: (f, c // groups, size, size) for name, _, c, f, size, groups in CONVOLUTIONS}
    drawn = {
        name: [rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape), rng.normal(0, 0.1, shape[0])]
        for name, shape in (shapes | {"scores": (10, 32)}).items()
    }
    drawn["scale"] = [rng.uniform(0.5, 2, 16), rng.normal(0, 0.1, 16)]
    return {name: [x.astype(np.float32) for x in arrays] for name, arrays in drawn.items()}


def caffemodel(weights):
    file = io.BytesIO()
    write_caffemodel(file, NetParameter(layer=[{"name": name} for name in weights]), weights)
    return file.getvalue()


def load(weights=None, **options):
    return netc.load(PROTOTXT.encode(), caffemodel(weights or blobs()), **options)


def pictures(count, seed=0, side=12):
    return np.random.default_rng(seed).random((count, 3, side, side), np.float32)


def error(actual, expected):
    return np.sqrt(np.mean(np.square(actual - expected))) / np.std(expected)


def scores(module, x):
    return np.concatenate([module.run({"data": item[None]})["scores"] for item in x])
