"""What each layer means, written once in primitives, and the driver that lowers a net with them."""

from netc.layers import caffe, darknet  # noqa: F401  (importing a layer registers it)
from netc.layers.driver import Lowered, Part, lower
from netc.layers.layer import Layer
from netc.layers.parameters import Loading, Parameter
from netc.layers.registry import REGISTRY, at_least, lowers

__all__ = ["REGISTRY", "Layer", "Loading", "Lowered", "Parameter", "Part", "at_least", "lower", "lowers"]
