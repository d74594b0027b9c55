"""The options that several commands share, and what they mean."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

from netc.cli.common.arguments import add_flag, comma_separated, fraction
from netc.cli.common.model_files import read
from netc.cli.common.plugins import add_plugin
from netc.errors import Error, Location

if TYPE_CHECKING:
    from netc.backends import Target
    from netc.module import Module
    from netc.net import Net


def add_model(parser: ArgumentParser, more: str = "", nargs: str | None = None) -> None:
    help = f"a Darknet .cfg or a Caffe .prototxt{more}"
    parser.add_argument("model", nargs=nargs, metavar="MODEL", help=help)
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
        "--dialect",
        help="alexeyab, pjreddie, pjreddie-cpu, yolor, spurslipu, bvlc, hed or openvino"
        " (default: told from the file)",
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


def load(args: Namespace, need_weights: bool = False) -> Net:
    """The net that the options of `add_model` describe."""
    state = {"phase": args.phase, "stages": args.stage, "level": args.level, "dialect": args.dialect}
    net = read(args.model, args.weights, need_weights, inputs=dict(args.shape), outputs=args.blob, **state)
    return calibrated(args, net)


def calibrated(args: Namespace, net: Net) -> Net:
    """The net, ready for the options of `add_precision`, if the command has those."""
    if "calibrate" not in args:
        return net
    _check_precision(args)
    if args.precision != "int8":
        return net
    if not args.calibrate:
        remedy = "Add --calibrate with a folder of pictures, a list of them, a video or an .npz."
        raise Error("int8 needs inputs like those that the net will see", remedy=remedy)
    from netc.cli.common import calibrating

    return calibrating.calibrated(args, net)


def load_compiled(args: Namespace) -> Module:
    """The compiled file that stands in place of the model. It has settled most of the options."""
    from netc import module

    where = Location(args.model)
    shaping = "weights", "shape", "blob", "stage", "level", "dialect", "plugin", "calibrate"
    if given := [name for name in shaping if getattr(args, name)] + ["phase"] * (args.phase != "test"):
        raise Error(f"--{given[0]} cannot change a compiled file", where, "Give it to netc compile.")
    _check_precision(args)
    return module.load_compiled(args.model, args.device, args.threads, args.precision, args.backend)


def add_backend(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("computing")
    group.add_argument(
        "--backend",
        choices=("tvm", "onnxruntime", "tensorrt"),
        help="default: onnxruntime, then tvm if it pays",
    )
    group.add_argument("--device", default="cpu", help="cpu (the default) or cuda")
    group.add_argument("--threads", type=int, help="default: all cores")
    add_precision(group)


def add_precision(parser: Any) -> None:
    help = "half and int8 are faster and less exact; tf32 and fp16 are for a GPU (default: fp32)"
    parser.add_argument(
        "--precision", choices=("fp32", "half", "int8", "tf32", "fp16"), default="fp32", help=help
    )
    help = "for int8: typical inputs, as a folder of pictures, a list of them, a video or an .npz"
    parser.add_argument("--calibrate", metavar="SOURCE", help=help)
    help = "for int8: the error to stay below, by keeping layers in more bits (default: 0.05 to 0.2)"
    parser.add_argument("--max-error", type=fraction, metavar="E", help=help)


def _check_precision(args: Namespace) -> None:
    if args.precision != "int8" and (args.calibrate or args.max_error is not None):
        flag = "--calibrate" if args.calibrate else "--max-error"
        raise Error(f"{flag} is a setting of --precision int8", remedy="Give both, or neither.")


def target(args: Namespace, runs: float | None = None) -> Target:
    """What the options of `add_backend` ask for. `runs` is the job's length, if that is known."""
    from netc.backends import Target

    _check_precision(args)
    return Target(args.backend, args.device, args.threads, args.precision, runs=runs)
