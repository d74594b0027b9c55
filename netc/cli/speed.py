"""Time passes of a cfg with initial weights, as Darknet prints it. netc time tells more."""

import time
from argparse import ArgumentParser, Namespace

import numpy as np

from netc import backends
from netc.cli.common import devices
from netc.cli.common.arguments import positive
from netc.cli.common.darknet import flags, weights
from netc.cli.common.darknet.work import for_one_item, operations


def configure(parser: ArgumentParser) -> None:
    weights.configure(parser)
    parser.add_argument("runs", metavar="RUNS", nargs="?", type=positive, default=1000, help="default: 1000")
    devices.add_engine(parser)
    flags.add_devices(parser)


def run(args: Namespace) -> None:
    net = for_one_item(args)
    graph, billions = net.lower().graph, operations(net) / 1e9
    program = backends.build(graph, devices.target(args).resolved())
    # Darknet times a black picture, which flatters the kernels that skip zeros.
    inputs = {name: np.random.default_rng(0).random(x.shape, np.float32) for name, x in graph.inputs.items()}
    program.run(inputs)
    start = time.perf_counter()
    for _ in range(args.runs):
        program.run(inputs)
    seconds = time.perf_counter() - start
    print(f"\n{args.runs} evals, {seconds:f} Seconds")
    print(f"Floating Point Operations: {billions:.2f} Bn\nFLOPS: {billions * args.runs / seconds:.2f} Bn")
    print(f"Speed: {seconds / args.runs:f} sec/eval\nSpeed: {args.runs / seconds:f} Hz")
