"""Layers that are one matrix of weights."""

from math import prod

from netc.graph import Value, ops
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def rows(x: Value, axis: int) -> Value:
    """`x` as a matrix, whose rows hold the axes from `axis` on."""
    return x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))


def unit_rows(layer: Layer, weights: Value, eps: float = 0) -> Value:
    """Rows of length 1. Training scales the blob itself, so the gradient passes as it is."""
    scaled = weights / ops.sqrt(ops.reduce_sum(weights * weights, axes=(1,)) + eps)
    if layer.training:
        layer.update(weights, scaled)
    return ops.with_gradient(scaled, weights)


@lowers("InnerProduct")
def inner_product(layer: Layer, x: Value) -> Value:
    """A fully connected layer over the axes from `axis` on."""
    param = layer.proto.inner_product_param
    axis = layer.axis("inner_product_param.axis", x)
    inputs, outputs = prod(x.shape[axis:]), layer.positive("inner_product_param.num_output")
    if param.transpose and param.normalize:
        raise layer.error("cannot both transpose and normalize its weights", "inner_product_param.normalize")
    if param.transpose:
        weights = layer.blob((inputs, outputs), param.weight_filler)
    else:
        weights = layer.blob((outputs, inputs), param.weight_filler)
        weights = (unit_rows(layer, weights, eps=1e-6) if param.normalize else weights).transpose(1, 0)
    y = rows(x, axis) @ weights
    if param.bias_term:
        y += layer.blob((outputs,), param.bias_filler)
    return y.reshape(*x.shape[:axis], outputs)


@lowers("Embed")
def embed(layer: Layer, indices: Value) -> Value:
    """A learned vector for each index, along a new last axis."""
    param = layer.proto.embed_param
    shape = layer.positive("embed_param.input_dim"), layer.positive("embed_param.num_output")
    y = ops.take(layer.blob(shape, param.weight_filler), indices, axis=0)
    return y + layer.blob(shape[1:], param.bias_filler) if param.bias_term else y
