"""Caffe's and Darknet's programs, each as a function from its arguments to netc's."""

from collections.abc import Callable, Sequence
from functools import partial

from netc.cli.common import glog
from netc.errors import Error, check_choice

_ACTIONS = "train", "test", "time", "device_query"
_CAFFES_FLAGS = "gpu solver model phase level stage snapshot weights iterations sigint_effect sighup_effect"
_SWITCHES = dict.fromkeys(("gray", "shuffle", "check_size", "encoded"), bool)


def _caffe(argv: Sequence[str]) -> list[str]:
    """The action may stand anywhere, and a flag with an empty value is as good as none."""
    logging, rest = glog.take([*glog.from_environment(), *argv], glog.FLAGS)
    flags, rest = glog.take(rest, dict.fromkeys(_CAFFES_FLAGS.split(), str))
    if not rest:
        raise Error("caffe needs an action", remedy=f"Give one of {', '.join(_ACTIONS)}.")
    if rest[0].lstrip("-") not in ("version", "help"):
        check_choice("action", rest[0], _ACTIONS)
        return [*rest, *_spelt(logging | flags)]
    return [f"--{rest[0].lstrip('-')}"]


def _dataset(tool: str, argv: Sequence[str]) -> list[str]:
    switches, rest = glog.take(argv, _SWITCHES)
    return ["dataset", tool, *glog.from_environment(), *(f"--{x}" for x, on in switches.items() if on), *rest]


def _darknet(argv: Sequence[str]) -> list[str]:
    from netc.cli.common.darknet.flags import translated

    return translated(argv)


def _spelt(flags: dict[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items() if value != ""]


TOOLS: dict[str, Callable[[Sequence[str]], list[str]]] = {
    "caffe": _caffe,
    "convert_imageset": partial(_dataset, "images"),
    "compute_image_mean": partial(_dataset, "mean"),
    "convert_mnist_data": partial(_dataset, "idx"),
    "convert_cifar_data": partial(_dataset, "cifar"),
    "extract_features": lambda argv: ["extract_features", *glog.from_environment(), *argv],
    "darknet": _darknet,
}
