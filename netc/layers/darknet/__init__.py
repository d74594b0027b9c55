"""The layers that only Darknet has."""

from netc.layers.darknet import activations, heads, losses, maps, recurrent, trees, weighted  # noqa: F401
