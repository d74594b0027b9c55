"""Time a model, and show where the time goes."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from statistics import median
from typing import TYPE_CHECKING

import numpy as np
from rich.table import Column, Table

from netc import backends
from netc.cli.common import options
from netc.cli.common.arguments import add_flag, positive
from netc.cli.common.terminal import print_wide, printable
from netc.graph import Array, Graph
from netc.graph.autodiff import backward
from netc.net import Net

if TYPE_CHECKING:
    from netc.backends.tvm.profile import Limits, Timing


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_backend(parser)
    add_flag(parser, "iterations", type=positive, default=20, metavar="N", help="default: 20")
    parser.add_argument("--backward", action="store_true", help="also find the gradient of each parameter")


def run(args: Namespace) -> None:
    net, target = options.load(args), options.target(args).resolved()
    net.check_static("timing")
    graph = _with_gradients(net) if args.backward else net.lower().graph
    # Noise within [0, 1) is a picture, and also a valid label.
    inputs = {name: np.random.default_rng(0).random(x.shape, np.float32) for name, x in graph.inputs.items()}
    program: backends.Program
    if target.runner.profiles and target.gpu is None:
        from netc.backends.tvm.profile import profile

        program, timings, limits = profile(graph, inputs, target, args.iterations)
        _print_kernels(timings, limits)
    else:
        program = backends.build(graph, target)
    _print_total(program, inputs, args.iterations, target.runner.name)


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
