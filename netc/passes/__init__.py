"""Passes: functions from net to net. These are the ones that Caffe runs before it builds a net."""

from netc.ir import Model
from netc.passes.filter_net import filter_net, net_state
from netc.passes.insert_splits import insert_splits
from netc.passes.wiring import check_bottoms, check_tops
from netc.proto.schema import NetState

__all__ = ["filter_net", "insert_splits", "net_state", "prepare"]


def prepare(model: Model, state: NetState) -> Model:
    """The net as Caffe would build it in this state, with its wiring checked."""
    filtered = filter_net(model, state)
    check_bottoms(filtered, model)
    split = insert_splits(filtered)
    check_tops(split)
    return split
