"""Time a model, and show where the time goes."""

import time
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING

import numpy as np
from rich.table import Column, Table

from netc import backends
from netc.cli.common import devices, options
from netc.cli.common.arguments import add_flag, positive
from netc.cli.common.terminal import print_wide, printable
from netc.data.caffe import Feed
from netc.errors import Error
from netc.graph import Array, Graph
from netc.graph.autodiff import backward
from netc.net import Net, needed_part

if TYPE_CHECKING:
    from netc.backends.tvm.profile import Limits, Timing


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser, nargs="?")
    devices.add_engine(parser)
    add_flag(parser, "iterations", type=positive, metavar="N", help="default: 20, or 50 with --model")
    parser.add_argument("--backward", action="store_true", help="also find the gradient of each parameter")
    group = parser.add_argument_group("Caffe")
    help = "in place of MODEL: time both passes as caffe time does, by default in the phase TRAIN"
    add_flag(group, "model", dest="as_caffe", metavar="MODEL", help=help)
    group.add_argument("-weights", help=SUPPRESS)
    group.add_argument("-phase", type=str.lower, choices=("test", "train"), help=SUPPRESS)
    parser.set_defaults(phase=None)


def run(args: Namespace) -> None:
    if bool(args.model) == bool(args.as_caffe):
        raise Error("time takes one model", remedy="Give MODEL or, as to Caffe, --model MODEL.")
    args.model, args.phase = args.model or args.as_caffe, args.phase or ("train" if args.as_caffe else "test")
    net, target = options.load(args), devices.target(args).resolved()
    net.check_static("timing")
    batch = _first_batch(net)
    net = replace(net, inputs={**net.inputs, **{name: x.shape for name, x in batch.items()}})
    graph = _with_gradients(net) if args.backward and not args.as_caffe else net.lower().graph
    # Noise within [0, 1) is a picture, and also a valid label.
    inputs = {name: np.random.default_rng(0).random(x.shape, np.float32) for name, x in graph.inputs.items()}
    inputs |= {name: batch[name] for name in batch.keys() & inputs.keys()}
    if args.as_caffe:
        from netc.cli.common.caffe_time import benchmark

        layers = [layer.name for layer in net.proto.layer]
        return benchmark((graph, _with_gradients(net)), inputs, layers, target, args.iterations or 50)
    return _time(graph, inputs, target, args.iterations or 20)


def _first_batch(net: Net) -> dict[str, Array]:
    """That of the data layers whose shapes --shape does not give."""
    given = dict.fromkeys(net.inputs, np.empty(0, np.float32))
    try:
        batch = Feed(needed_part(net.model, net.outputs)).next(given)
    except Error as error:
        error.remedy = f"{error.remedy} To time the net without its data, give --shape.".lstrip()
        raise
    return {name: np.asarray(x, np.float32) for name, x in batch.items() if name not in given}


def _time(graph: Graph, inputs: Mapping[str, Array], target: backends.Target, runs: int) -> None:
    program: backends.Program
    if target.runner.profiles and target.gpu is None:
        from netc.backends.tvm.profile import profile

        program, timings, limits = profile(graph, inputs, target, runs)
        _print_kernels(timings, limits)
    else:
        program = backends.build(graph, target)
    _print_total(program, inputs, runs, target.runner.name)


def _with_gradients(net: Net) -> Graph:
    lowered = net.lower(trainable=True)
    graph, learned = lowered.graph, [p.value for p in lowered.parameters if p.lr_mult]
    roots = [lowered.objective] if lowered.loss_weights else graph.outputs.values()
    gradients = backward(dict.fromkeys(roots, 1.0), learned).values()
    return Graph(graph.inputs, {**graph.outputs, **{f"gradient {i}": dw for i, dw in enumerate(gradients)}})


def _print_kernels(timings: list["Timing"], limits: "Limits") -> None:
    numbers = (Column(name, justify="right") for name in ("ms", "GFLOP/s", "weights GB/s", "of limit"))
    table = Table("layer", "kernel", *numbers, box=None, pad_edge=False)
    for timing in timings:
        rates = (f"{n / timing.seconds / 1e9:.0f}" if n else "" for n in (timing.flops, timing.weight_bytes))
        share = f"{timing.least(limits) / timing.seconds:.0%}" if timing.flops else ""
        table.add_row(printable(timing.layer), timing.kernel, f"{timing.seconds * 1e3:.3f}", *rates, share)
    least = sum(timing.least(limits) for timing in timings)
    summary = f"At this machine's {limits.flops / 1e9:.0f} GFLOP/s and {limits.bytes / 1e9:.0f} GB/s, "
    summary += f"these kernels would take {least * 1e3:.2f} ms."
    print_wide(table, summary)


def _print_total(program: backends.Program, inputs: Mapping[str, Array], runs: int, backend: str) -> None:
    seconds = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        program.run(inputs)
        seconds.append(time.perf_counter() - start)
    print(f"{median(seconds[1:]) * 1e3:.2f} ms on {backend}, the median of {runs} runs.")
