"""The options that several commands share, and what they mean."""

from __future__ import annotations

import os
import re
import sys
import traceback
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import netc
from netc.cli._arguments import add_flag, comma_separated
from netc.errors import Error, Location
from netc.files import reading

if TYPE_CHECKING:
    from netc.backends import Target
    from netc.net import Net

PICTURES_THAT_REPAY_COMPILING = 500

_WEIGHTS_SUFFIXES = {".cfg": [".weights"], ".prototxt": [".caffemodel", ".caffemodel.h5", ".h5"]}


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a Darknet .cfg or a Caffe .prototxt")
    parser.add_argument("-w", "--weights", help="default: the weights beside MODEL that have its name")
    group = parser.add_argument_group("shaping the net")
    group.add_argument(
        "--shape",
        action="append",
        type=_shape,
        default=[],
        metavar="BLOB=N,C,H,W",
        help="the shape of an input, or of a data layer's top; a name makes an axis dynamic (may repeat)",
    )
    group.add_argument(
        "--blob", action="append", metavar="NAME", help="an output; the rest is cut away (may repeat)"
    )
    group.add_argument("--phase", type=str.lower, choices=("test", "train"), default="test")
    add_state(group)
    group.add_argument(
        "--dialect", help="alexeyab, pjreddie, pjreddie-cpu, bvlc or hed (default: told from the file)"
    )
    add_plugin(group)


def add_state(parser: Any) -> None:
    add_flag(parser, "stage", action="extend", type=comma_separated, default=[], metavar="A,B")
    add_flag(parser, "level", type=int, default=0)


def _shape(text: str) -> tuple[str, tuple[int | str, ...]]:
    name, _, sizes = text.rpartition("=")
    axes = [axis.strip() for axis in re.sub(r"(?<=\d)x(?=\d)", ",", sizes).split(",")]
    if not name or not all(axis.isidentifier() or re.fullmatch(r"0*[1-9]\d{0,9}", axis) for axis in axes):
        raise ArgumentTypeError(f'"{text}" is not like data=1,3,416,416 or data=N,3,H,W')
    return name, tuple(axis if axis.isidentifier() else int(axis) for axis in axes)


def add_plugin(parser: Any) -> None:
    """The files run as their option is parsed, so that their layers are there for any command."""
    help = "a Python file that adds layers (may repeat)"
    parser.add_argument("--plugin", action="append", type=_run_plugin, metavar="FILE", help=help)


def _run_plugin(path: str) -> str:
    with reading(path) as file:
        code = file.read()
    module = sys.modules[f"plugin:{path}"] = ModuleType(f"plugin:{path}")
    module.__file__ = path
    try:
        exec(compile(code, path, "exec"), vars(module))
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        line = lines[-1] if lines else getattr(error, "lineno", 0)
        raise Error(
            f"this plug-in failed with {type(error).__name__}: {error}", Location(path, line or 0)
        ) from None
    return path


def is_compiled(model: str) -> bool:
    from netc.backends import backend_of

    return backend_of(model) is not None


def load(args: Namespace, need_weights: bool = False) -> Net:
    """The net that the options of `add_model` describe."""
    state = {"phase": args.phase, "stages": args.stage, "level": args.level, "dialect": args.dialect}
    return read(args.model, args.weights, need_weights, inputs=dict(args.shape), outputs=args.blob, **state)


def read(model: str, weights: str | None, need_weights: bool, **keywords: Any) -> Net:
    """As `netc.load`, but by default with the weights that lie beside the model."""
    kind = name_parts(model)[1]
    if is_compiled(model):
        remedy = "Give the cfg or prototxt that it was made from."
        raise Error("this command does not take a compiled file", Location(model), remedy)
    if kind == ".data":
        remedy = (
            "Give the cfg alone. The commands train, test, detector and classifier take DATA CFG WEIGHTS."
        )
        raise Error("this describes a data set, and not a net", Location(model), remedy)
    suffixes = _WEIGHTS_SUFFIXES.get(kind, chain(*_WEIGHTS_SUFFIXES.values()))
    net = netc.load(model, weights or beside(model, suffixes), **keywords)
    if need_weights and not net.trained:
        raise Error(*_lack_of_weights(net))
    return net


def name_parts(path: str) -> tuple[str, str]:
    """A file's stem and its suffix in lower case, apart from the ".txt" that browsers add."""
    stem, suffix = re.findall(r"(?is)^(.*?)(\.[^.]*)?(?:\.txt)?$", Path(path).name)[0]
    return stem, suffix.lower()


def beside(model: str, suffixes: Iterable[str]) -> Path | None:
    """The first file that has the model's name and one of the suffixes."""
    names = (name_parts(model)[0] + spelling for x in suffixes for spelling in (x, x.upper()))
    return next(filter(os.path.lexists, (Path(model).parent / name for name in names)), None)


def _lack_of_weights(net: Net) -> tuple[str, Location, str]:
    if weights := net.model.weights:
        return "these are only initial values", Location(weights.file), "Name trained weights with -w."
    return "there are no weights beside this model", Location(net.model.file), "Name them with -w."


def files_of(net: Net) -> list[str]:
    return [source.name for source in net.files]


def refuse_to_overwrite(output: str | Path, sources: Iterable[str]) -> None:
    if os.path.exists(output) and any(map(Path(output).samefile, sources)):  # noqa: PTH110  (it never raises)
        raise Error(
            "this would replace a file that is being read", Location(str(output)), "Choose another name."
        )


def add_backend(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("computing")
    group.add_argument("--backend", choices=("tvm", "onnxruntime"), help="default: the faster for this job")
    group.add_argument("--device", default="cpu", help="cpu (the default) or cuda")
    group.add_argument("--threads", type=int, help="default: all cores")
    help = "on a GPU, tf32 and fp16 use tensor cores (default: fp32)"
    group.add_argument("--precision", choices=("fp32", "tf32", "fp16"), default="fp32", help=help)


def target(args: Namespace, long_job: bool) -> Target:
    """What the options of `add_backend` ask for. A `long_job` is one that repays compiling."""
    from netc.backends import Target

    return Target(args.backend, args.device, args.threads, args.precision).resolved(long_job)
