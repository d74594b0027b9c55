"""How much arithmetic a cfg takes, for `ops` and `speed`."""

from argparse import Namespace
from dataclasses import replace

from netc.graph.work import multiply_adds
from netc.net import Net, load


def for_one_item(args: Namespace) -> Net:
    net = load(args.cfg, dialect=args.dialect)
    return replace(
        net, inputs={name: (1, *shape[1:]) for name, shape in net.declared_inputs.items() if shape}
    )


def operations(net: Net) -> int:
    """Two for each multiply-add of its convolutions and matrix products."""
    return 2 * sum(map(multiply_adds, net.lower(blank=True).graph.values))
