"""Small nets as text, and ways to run them."""

from dataclasses import dataclass, field, replace

import numpy as np

import netc
from netc.graph import Graph
from netc.graph.autodiff import backward
from netc.graph.evaluate import evaluate
from netc.ir import Weights


def layer(kind, bottoms="x", tops="y", fields="", name=None):
    wires = [f'bottom: "{blob}"' for blob in bottoms.split()] + [f'top: "{blob}"' for blob in tops.split()]
    return (
        f'layer {{ name: "{name or (tops or kind).split()[0]}" type: "{kind}" {" ".join(wires)} {fields} }}\n'
    )


def input_layer(**shapes):
    dims = " ".join(f"shape {{ dim: {list(shape)} }}" for shape in shapes.values())
    return layer("Input", "", " ".join(shapes), f"input_param {{ {dims} }}", name="input")


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


@dataclass
class Net:
    """Layers, the arrays to feed them, and their weights by layer name."""

    layers: str
    inputs: dict = field(default_factory=dict)
    weights: dict | None = None
    phase: str = "test"

    def __post_init__(self):
        self.inputs = {name: np.asarray(array, np.float32) for name, array in self.inputs.items()}

    @property
    def text(self):
        return (
            input_layer(**{k: x.shape for k, x in self.inputs.items()}) if self.inputs else ""
        ) + self.layers

    def load(self, **options):
        net = netc.load(self.text.encode(), phase=self.phase, **options)
        if self.weights is None:
            return net
        blobs = {name: [np.asarray(a, np.float32) for a in arrays] for name, arrays in self.weights.items()}
        return replace(net, model=replace(net.model, weights=Weights("net.caffemodel", blobs)))

    def lower(self, **options):
        return self.load().lower(**options)

    def run(self, backend=None, **options):
        """The outputs from a back end, or else from NumPy."""
        net = self.load(**options)
        return (
            net.compile(backend, threads=1).run(self.inputs)
            if backend
            else evaluate(net.lower().graph, self.inputs)
        )

    def step(self):
        """The outputs, the blobs after the run as "LAYER INDEX", and their gradients as "d LAYER INDEX"."""
        lowered = self.lower(trainable=True)
        learned = {f"d {p.layer} {p.index}": p.value for p in lowered.parameters if p.lr_mult}
        gradients = backward({lowered.objective: 1}, learned.values())
        found = {name: gradients.get(value, value * 0) for name, value in learned.items()}
        graph = lowered.graph
        results = evaluate(Graph(graph.inputs, {**graph.outputs, **found}, graph.updates), self.inputs)
        return results | {f"{p.layer} {p.index}": p.value.array for p in lowered.parameters}


def assert_close(actual, expected, name="", floor=0.0):
    """Within 1e-3 of each value plus the blob's typical size, as for the reference cases."""
    expected = np.asarray(expected, np.float64)
    assert actual.shape == expected.shape, name
    typical = np.sqrt(np.mean(expected**2)) if expected.size else 0
    np.testing.assert_allclose(actual, expected, 1e-3, 1e-3 * (typical + floor), False, name)
