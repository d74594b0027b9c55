"""The work of converting grows in step with the net, whatever its shape. Lines that run are the measure."""

import sys

import pytest

import netc
from tests.deep_nets import resnet_cfg, resnet_prototxt
from tests.frontends.darknet.nets import cfg
from tests.layers.nets import input_layer, layer

CONV = "[conv] filters=3 size=3 pad=1 "


def caffe(*layers, channels=2):
    return "".join([input_layer(x0=(1, channels, 2, 2)), *layers]).encode()


def names(count):
    return " ".join(f"y{i}" for i in range(count))


def written_views(count):
    for i in range(count):
        yield layer("Flatten", f"x{i}", f"x{i + 1}") + layer("TanH", f"x{i + 1}", f"x{i + 1}", name=f"t{i}")


NETS = {
    "residual cfg": lambda n: resnet_cfg(n // 10),
    "residual prototxt": lambda n: resnet_prototxt(n // 10),
    "views that are written in place": lambda n: caffe(*written_views(n)),
    "outputs that are all alike": lambda n: caffe(*(layer("TanH", "x0", y) for y in names(n).split())),
    "slices": lambda n: caffe(layer("Slice", "x0", names(n)), layer("Eltwise", names(n), "z"), channels=n),
    "shared filters": lambda n: cfg(CONV + f"{CONV} share_index=-1 " * n),
    "bare signs": lambda n: cfg(f"{CONV} xnor=1 bin_output=1 dilation=1 " * n),
    "reorgs": lambda n: cfg("[reorg] " * n),
}


def lines_run(function):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(outer)
    return count


def assert_linear(convert):
    convert(20)  # For the imports.
    small, medium, large = (lines_run(lambda n=n: convert(n)) for n in (20, 40, 60))
    assert large - medium == pytest.approx(medium - small, rel=0.002)


@pytest.mark.parametrize("name", NETS)
def test_each_further_layer_costs_the_same(name):
    assert_linear(lambda n: netc.load(NETS[name](n)).to_onnx())


def test_each_further_output_costs_the_same_for_opencv():
    assert_linear(lambda n: netc.load(NETS["outputs that are all alike"](n)).to_onnx(target="opencv"))


def test_each_further_layer_costs_the_same_with_dynamic_sizes():
    def convert(n):
        text = cfg(f"{CONV} [reorg] " * (n // 4))
        netc.load(text, inputs={"data": ("N", 3, "H", "W")}).to_onnx()

    assert_linear(convert)
