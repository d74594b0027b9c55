"""Caffe's Python layers: their base class, and how a model's words for one lead to a class."""

import importlib
import sys
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from netc.eager.blob import Blob, BlobVec
from netc.errors import Error, did_you_mean, warn
from netc.ir import Model
from netc.layers.registry import REGISTRY, type_of
from netc.proto import schema
from netc.proto.schema import LayerParameter

Blobs = Sequence[Blob]

_allowed: set[str] = set()


class Phase(IntEnum):
    """BVLC's layers compare it with a number, and py-faster-rcnn's take its name with `str`."""

    TRAIN, TEST = schema.TRAIN, schema.TEST

    def __str__(self) -> str:
        return self.name


class Layer:
    """A layer of a net. One that is written in Python subclasses this, and defines the four steps."""

    forward: Callable[[Blobs, Blobs], object]  # Of the bottoms and the tops.
    backward: Callable[[Blobs, Sequence[bool], Blobs], object]  # Of the tops, propagate_down and the bottoms.

    def __init__(self, param: LayerParameter) -> None:
        self.blobs, self.type, self.phase = BlobVec(), param.type, Phase(param.phase)
        self.param_str = self.param_str_ = param.python_param.param_str  # The second is py-faster-rcnn's.

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        """Called once."""

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Called after `setup`, and before each `forward`."""


def allow_modules(names: Iterable[str]) -> None:
    """Let these modules be imported once a model names them."""
    _allowed.update(names)


def python_class(layer: LayerParameter) -> type[Layer] | None:
    """The class of a Python layer, if the program has one. A plug-in that lowers the layer comes first."""
    lowering = REGISTRY.get(type_of(layer))
    if layer.type != "Python" or (lowering and not lowering.built_in):
        return None
    module = _module(layer.python_param.module)
    # A module's __getattr__ may import, so it is not asked.
    found = vars(module).get(layer.python_param.layer) if module else None
    return found if isinstance(found, type) and issubclass(found, Layer) else None


def _module(name: str) -> ModuleType | None:
    """A module that has been imported or allowed. A script or a plug-in also goes by its file's name."""
    if name in sys.modules:
        return sys.modules[name]
    words = tuple(name.split("."))
    for key, module in [*sys.modules.items()]:
        file = getattr(module, "__file__", None) if key == "__main__" or key.startswith("plugin:") else None
        if file and Path(file).resolve().with_suffix("").parts[-len(words) :] == words:
            return module
    return importlib.import_module(name) if name in _allowed else None


def check_classes(model: Model) -> None:
    """Refuse a net that has a Python layer with neither a class nor a lowering."""
    classless = [(x, origin) for x, origin in model.layers if x.type == "Python" and not python_class(x)]
    unloaded = (x.python_param.module for x, _ in classless if not _module(x.python_param.module))
    flags = " ".join(f"--layers {module}" for module in dict.fromkeys(unloaded))
    remedy = f"If you trust it, run netc python {flags} SCRIPT. Or import it before the net is made."
    for layer, origin in classless:
        module, name, where = layer.python_param.module, layer.python_param.layer, origin.of("python_param")
        if lowering := REGISTRY.get(type_of(layer)):
            if lowering.built_in and PathFinder.find_spec(module.partition(".")[0]):
                cause = (
                    f'layer "{layer.name}" is netc\'s own {name}, which ignores the settings of "{module}"'
                )
                warn(cause, where, remedy)
        elif found := _module(module):
            cause = f'layer "{layer.name}" needs "{name}" of "{module}" to be a subclass of caffe.Layer'
            raise Error(cause, where, did_you_mean(name, vars(found)))
        else:
            cause = (
                f'layer "{layer.name}" is in "{module}", and a model file cannot make netc import a module'
            )
            raise Error(cause, where, remedy)
