"""The sections of Darknet's ports, against NumPy written from reading each port's source."""

import struct

import numpy as np
import onnx
import pytest

import netc
from netc.errors import InputWarning
from tests.frontends.darknet.nets import cfg, forward, translated, weights_for
from tests.layers.nets import assert_close, noise

X = noise(2, 4, 8, 8)
NET = "width=8 height=8 channels=4"


def file_of(*arrays):
    return struct.pack("<3iq", 0, 2, 5, 0) + b"".join(np.asarray(a, "<f4").tobytes() for a in arrays)


def run(words, *arrays, **options):
    return forward(cfg(words, NET), file_of(*arrays), X, **options)


def pointwise(x, w):
    return np.einsum("oc,nchw->nohw", w, x)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_yolors_reorg_implicit_layers_batch_norm_and_head():
    terms, factors, w = noise(16, 1, 1), noise(6, 1, 1), noise(6, 16) / 100
    bias, scale, mean, variance = (
        noise(6, 1, 1, seed=1),
        noise(6, 1, 1, seed=2),
        np.zeros(6),
        np.full(6, 1e-4),
    )
    words = """[reorg] [implicit_add] filters=16 [implicit_mul] filters=6 [route] layers=0
        [shift_channels] from=1 [convolutional] filters=6 batch_normalize=1 activation=linear
        [control_channels] from=2 [yolo] classes=1 anchors=3,5 scale_x_y=1.05"""
    x = np.hstack([X[..., ::2, ::2], X[..., 1::2, ::2], X[..., ::2, 1::2], X[..., 1::2, 1::2]]) + terms
    y = sigmoid((pointwise(x, w) / np.sqrt(2e-4) * scale + bias) * factors).transpose(0, 2, 3, 1)
    centres, sides = (y[..., :2] * 2 - 0.5 + np.indices((4, 4)).T) / 4, (y[..., 2:4] * 2) ** 2 * [3, 5] / 8
    expected = np.concatenate([centres, sides, y[..., 4:5], y[..., 4:5] * y[..., 5:]], 3)
    assert_close(run(words, terms, factors, bias, scale, mean, variance, w), expected.reshape(2, 16, 6))


def test_route_lhalf_joins_first_halves():
    y = run("[silence] [reorg] [upsample] stride=2 [route_lhalf] layers=0,-1")
    assert_close(y[:, :2], X[:, :2])
    assert_close(y[:, 2:, ::2, ::2], np.hstack([X[..., ::2, ::2], X[..., 1::2, ::2]]))


def test_a_ports_pooling_rounds_down_and_pads_with_zeros():
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(X, [(0, 0), (0, 0), (0, 1), (0, 1)]), (2, 2), (2, 3)
    )
    assert_close(run("[maxpool] size=2 stride=1", dialect="yolor"), windows.max((4, 5)))
    assert_close(run("[maxpool] size=2 stride=3", dialect="spurslipu"), windows.max((4, 5))[..., ::3, ::3])


def depthwise(w, bias):
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(X, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3)
    )
    return np.einsum("nchwij,cij->nchw", windows, w) + bias


@pytest.mark.parametrize(("key", "width"), [("filters=4", 1), ("reduction=2", 2)])
def test_spurslipus_depthwise_and_squeeze_and_excite(key, width):
    bias, w, squeeze, excite = noise(4, 1, 1), noise(4, 3, 3) * 3, noise(width, 4) + 0.5, noise(4, width) * 9
    y = depthwise(w, bias)
    y *= np.clip(y + 3, 0, 6) / 6
    gates = np.clip(np.maximum(y.mean((2, 3)) @ squeeze.T, 0) @ excite.T + 3, 0, 6) / 6
    words = f"[depthwise] filters=4 size=3 pad=1 activation=h_swish [se] {key}"
    assert_close(run(words, bias, w, squeeze, excite), y * gates[..., None, None])


def test_spurslipus_route_and_even_padding():
    assert_close(run("[upsample] stride=1 [route] layers=-1 groups=4", dialect="spurslipu"), X[:, 2:])
    w = np.eye(64)[:1] * 2
    y = run("[convolutional] size=4 pad=1 activation=linear", [0], w, dialect="spurslipu")
    assert_close(y, np.pad(X[:, :1, :-2, :-2] * 2, [(0, 0), (0, 0), (1, 0), (1, 0)]))


def test_depthwise_convolutional_has_a_filter_for_each_channel():
    bias, w = noise(4, 1, 1), noise(4, 3, 3)
    assert_close(run("[depthwise_convolutional] size=3 pad=1 activation=linear", bias, w), depthwise(w, bias))


def test_select_keeps_some_classes_of_the_old_weights():
    bias, w = noise(10), noise(10, X[0].size)
    y = run("[select] old_output=10 keep=3,1/4 bins=2 output=6 activation=linear", bias, w)
    assert_close(y, (X.reshape(2, -1) @ w.T + bias)[:, [3, 1, 7, 5, 8, 9]])


def test_yolo4_is_alexeyabs_head_after_a_letterbox():
    sowson, alexeyab = (
        translated(cfg(f"[conv] filters=6 [{kind}] classes=1 scale_x_y=1.2")).model
        for kind in ("yolo4", "yolo")
    )
    assert sowson.proto == alexeyab.proto
    assert (sowson.preprocessing.fit, alexeyab.preprocessing.fit) == ("letterbox", "stretch")


def test_what_a_port_reads_another_way_is_reported():
    with pytest.warns(InputWarning, match="like the port yolor, netc ignores activation"):
        assert_close(run("[silence] [shortcut] from=0 activation=relu", dialect="yolor"), X * 2)
    with pytest.raises(netc.Error, match="gives weights_type a meaning"):
        run("[silence] [shortcut] from=0 weights_type=per_feature", dialect="yolor")
    with pytest.raises(netc.Error, match=r"no \[lstm\] for the port spurslipu"):
        run("[se] reduction=2 [lstm]")


@pytest.mark.parametrize(
    "words",
    [
        "[reorg] [implicit_mul] filters=16 [route] layers=0 [control_channels] from=1"
        " [route_lhalf] layers=-1",
        "[depthwise] filters=8 size=3 activation=h_swish [se] reduction=2 [maxpool] size=2 stride=1",
        "[select] old_output=10 keep=3,1/4 bins=2 output=6",
    ],
)
def test_the_ports_sections_export_and_run_on_each_back_end(words, backend):
    text = cfg(words, NET)
    net = netc.load(text, weights := weights_for(text), inputs={"data": X.shape})
    onnx.checker.check_model(net.to_onnx(), full_check=True)
    [y] = net.compile(backend, threads=1).run({"data": X}).values()
    assert_close(y, forward(text, weights, X))
