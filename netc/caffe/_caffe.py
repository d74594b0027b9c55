"""pycaffe's extension module, in which programs look for the classes of blobs."""

from netc.caffe.pycaffe import Net
from netc.caffe.runtime import set_device, set_mode_cpu, set_mode_gpu
from netc.caffe.solvers import SGDSolver, Solver
from netc.eager import Blob, BlobVec, Layer

__version__ = "1.0.0"

__all__ = [
    "Blob",
    "BlobVec",
    "Layer",
    "Net",
    "SGDSolver",
    "Solver",
    "__version__",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
]
