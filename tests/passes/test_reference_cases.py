"""The upgrades and the passes, against what Caffe's own functions wrote."""

import json
from itertools import chain, repeat

import pytest
from google.protobuf import text_format

import netc
from netc import frontends, passes
from netc.proto.schema import NetParameter
from tests.reference import cases
from tests.zoo.case import own_cases

PUBLISHED = [*cases("zoo/caffe-passes/googlenet-*"), *cases("zoo/caffe-passes/imagenet-v0")]


def written_by_caffe(path):
    return text_format.Parse(path.read_text(), NetParameter())


@pytest.mark.parametrize("folder", [*own_cases("caffe-passes/*"), *PUBLISHED])
def test_each_stage_gives_caffes_net(folder):
    path = folder / "input.prototxt"
    state, expected = (json.loads((folder / f"{name}.json").read_text()) for name in ("state", "expected"))
    if "error" in expected:
        with pytest.raises(netc.Error, match=r"input\.prototxt:\d+:\d+: error"):
            netc.load(path, **state)
        return

    upgraded = frontends.read(frontends.model_source(path))
    filtered = passes.filter_net(upgraded, passes.net_state(upgraded, **state))
    net = netc.load(path, **state)

    assert upgraded.proto == written_by_caffe(next(folder.glob("upgraded.prototxt"), path))
    assert filtered.proto == written_by_caffe(folder / "filtered.prototxt")
    assert net.proto == written_by_caffe(folder / "split.prototxt")
    assert passes.prepare(net.model, net.proto.state).proto == net.proto
    if "outputs" in expected:
        lowered = net.lower(blank=True)
        assert list(lowered.graph.outputs) == expected["outputs"]
        names = (chain(layer.proto.top, repeat("(automatic)")) for layer in lowered.layers)
        weights = (
            zip(tops, layer.loss_weights, strict=False)
            for tops, layer in zip(names, lowered.layers, strict=True)
        )
        assert {top: w for top, w in chain(*weights) if w} == pytest.approx(expected["loss_weights"])


@pytest.mark.parametrize("path", cases("zoo/caffe-parse/*.prototxt"))
def test_the_training_nets_of_forks_load(path):
    expected = json.loads(path.with_name("sources.json").read_text())[path.name]

    assert len(frontends.read(frontends.model_source(path)).proto.layer) - expected["layers"] in (0, 1)
    assert netc.load(path, phase="train").proto.layer
