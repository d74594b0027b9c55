import numpy as np
import pytest

import netc
from tests.layers.nets import Net, layer


def side_output(pad, factor):
    """As in HED: a padded convolution, pooling, bilinear upsampling, and a bare Crop back to the input."""
    fixed = 'num_output: 1 bias_term: false weight_filler { type: "%s" value: 1 }'
    up = f"convolution_param {{ {fixed % 'bilinear'} kernel_size: {2 * factor} stride: {factor} }}"
    return (
        layer("Convolution", "x", "a", f"convolution_param {{ {fixed % 'constant'} kernel_size: 3 {pad} }}")
        + layer("Pooling", "a", "b", f"pooling_param {{ pool: AVE kernel_size: {factor} stride: {factor} }}")
        + layer("Deconvolution", "b", "c", up)
        + layer("Crop", "c x", "y")
    )


@pytest.mark.parametrize(("pad", "factor"), [("pad: 35", 2), ("pad: 35", 16), ("pad_h: 4 pad_w: 9", 4)])
def test_a_spot_stays_where_it_was(pad, factor):
    x = np.zeros((1, 1, 96, 96))
    x[..., 40:56, 32:48] = 1
    y = Net(side_output(pad, factor), {"x": x}).run(dialect="hed")["y"][0, 0]
    centre = [(y * place).sum() / y.sum() for place in np.indices(y.shape)]
    assert centre == pytest.approx([47.5, 39.5], abs=0.3)


def test_the_offsets_are_written_into_the_net_and_only_for_that_dialect():
    net = Net(side_output("pad: 35", 2), {"x": np.zeros((1, 1, 8, 8))})
    assert net.load(dialect="hed").proto.layer[-1].crop_param.offset == [35, 35]
    assert not net.load().proto.layer[-1].HasField("crop_param")


def test_bottoms_of_different_strides_are_refused():
    text = layer("Pooling", "x", "a", "pooling_param { kernel_size: 2 stride: 2 }") + layer("Crop", "x a")
    with pytest.raises(netc.Error, match=r"3:1: .* cannot line up its bottoms"):
        Net(text, {"x": np.zeros((1, 1, 8, 8))}).load(dialect="hed")
