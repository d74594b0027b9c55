"""The gradients of a small net by its inputs: netc's, and finite differences."""

import numpy as np

from netc.backends import Target, build
from netc.graph import Graph
from netc.graph.autodiff import backward
from netc.graph.evaluate import evaluate


def loss_and_gradients(net, *names, backend=None):
    """The net's objective, and its gradient by each of these inputs."""
    lowered = net.lower(trainable=True)
    inputs = lowered.graph.inputs
    found = backward({lowered.objective: 1}, [inputs[name] for name in names])
    graph = Graph(inputs, {"loss": lowered.objective} | {name: found[inputs[name]] for name in names})
    results = (
        build(graph, Target(backend, threads=1)).run(net.inputs) if backend else evaluate(graph, net.inputs)
    )
    return [results[name] for name in ("loss", *names)]


def slope(function, x, direction, step=1e-6):
    """A central difference, in float64."""
    x = np.asarray(x, np.float64)
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


def finite_differences(function, x):
    return np.reshape([slope(function, x, each.reshape(x.shape)) for each in np.eye(x.size)], x.shape)
