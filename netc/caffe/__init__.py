"""pycaffe, Caffe's Python interface. Under `netc python`, `import caffe` gives this package."""

from contextlib import suppress
from importlib import import_module

from netc.caffe import _caffe, io, proto
from netc.caffe._caffe import Layer, __version__
from netc.caffe.classifier import Classifier
from netc.caffe.detector import Detector
from netc.caffe.net_spec import NetSpec, layers, params, to_proto
from netc.caffe.pycaffe import Net
from netc.caffe.runtime import (
    Timer,
    has_nccl,
    init_log,
    layer_type_list,
    log,
    set_backend,
    set_device,
    set_mode_cpu,
    set_mode_gpu,
    set_multiprocess,
    set_random_seed,
    set_solver_count,
    set_solver_rank,
    solver_count,
    solver_rank,
)
from netc.caffe.solvers import (
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    RMSPropSolver,
    SGDSolver,
    get_solver,
)
from netc.proto.schema import TEST, TRAIN

# Importing pycaffe imported these, and programs such as py-faster-rcnn use them without doing so themselves.
for _name in "google.protobuf.text_format", "PIL.Image":
    with suppress(ImportError):
        import_module(_name)

__all__ = [
    "TEST",
    "TRAIN",
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "Classifier",
    "Detector",
    "Layer",
    "NesterovSolver",
    "Net",
    "NetSpec",
    "RMSPropSolver",
    "SGDSolver",
    "Timer",
    "__version__",
    "_caffe",
    "get_solver",
    "has_nccl",
    "init_log",
    "io",
    "layer_type_list",
    "layers",
    "log",
    "params",
    "proto",
    "set_backend",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_multiprocess",
    "set_random_seed",
    "set_solver_count",
    "set_solver_rank",
    "solver_count",
    "solver_rank",
    "to_proto",
]
