"""Passes: functions from net to net. These are the ones that Caffe runs before it builds a net."""

from dataclasses import replace

from netc.ir import Model, Preprocessing
from netc.passes.filter_net import filter_net, net_state
from netc.passes.hed import read_as_its_fork
from netc.passes.insert_splits import insert_splits
from netc.passes.validate import check_bottoms, check_tops
from netc.proto.schema import NetState

__all__ = ["filter_net", "insert_splits", "net_state", "prepare"]


def prepare(model: Model, state: NetState) -> Model:
    """The net as Caffe would build it in this state, with its wiring checked."""
    filtered = filter_net(model, state)
    check_bottoms(filtered, model)
    split = insert_splits(read_as_its_fork(filtered))
    check_tops(split)
    return _with_preprocessing(split)


def _with_preprocessing(model: Model) -> Model:
    """A data layer that is left after FilterNet tells how pictures become the input."""
    for layer in model.proto.layer:
        if not layer.bottom and layer.HasField("transform_param"):
            stated = layer.transform_param
            steps = Preprocessing(
                scale=stated.scale, mean=tuple(stated.mean_value), mean_file=stated.mean_file
            )
            return replace(model, preprocessing=steps)
    return model
