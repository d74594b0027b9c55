"""Caffe and Darknet networks: compile them to ONNX or TVM, run them and train them."""

import importlib
from typing import TYPE_CHECKING

from netc.errors import Error, InputWarning

if TYPE_CHECKING:
    from netc import caffe, compat, export, module, opencv, to_caffe
    from netc.module import Module
    from netc.net import Net, load
    from netc.train import solver

__all__ = [
    "Error",
    "InputWarning",
    "Module",
    "Net",
    "caffe",
    "compat",
    "export",
    "load",
    "module",
    "opencv",
    "solver",
    "to_caffe",
]

# These bring NumPy and protobuf with them, so they are imported on first use.
_HOMES = {"Module": "module", "Net": "net", "load": "net", "solver": "train"}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name not in _HOMES:
            return importlib.import_module(f"{__name__}.{name}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
