"""Nets that behave as Caffe's own: blobs that a program reads and writes, and layers written in Python.

The layers between two that run in Python are a span, which is compiled as one graph. That graph gives only
the blobs which somebody has been looking at, so the others fuse. If one of those is read after all, the run
is replayed from a record of its inputs.
"""

from netc.eager import hosted  # noqa: F401  (importing it registers it)
from netc.eager.blob import Blob, BlobVec
from netc.eager.layer import Layer, allow_modules, python_class
from netc.eager.net import EagerNet

__all__ = ["Blob", "BlobVec", "EagerNet", "Layer", "allow_modules", "python_class"]
