"""The forks' layers for maps, volumes and sequences, against loops written from reading their sources."""

from itertools import groupby, product
from math import ceil, floor

import numpy as np
import onnxruntime
import pytest

from netc.errors import Error, InputWarning
from netc.graph.evaluate import evaluate
from tests.layers.nets import Net, assert_close, layer, noise

X, VOLUME = noise(2, 4, 7, 6), noise(1, 2, 5, 7, 6)


def run(kind, fields="", weights=None, **bottoms):
    return Net(layer(kind, " ".join(bottoms), "y", fields), bottoms, weights and {"y": weights}).run()["y"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def pooled(x, method, kernel, stride, before, after, rounded=ceil):
    sizes = x.shape[2:]
    axes = list(zip(sizes, kernel, stride, before, after, strict=True))
    counts = [rounded((n + b + a - k) / s) + 1 for n, k, s, b, a in axes]
    counts = [count - ((count - 1) * s >= n + b) for count, (n, _, s, b, _) in zip(counts, axes, strict=True)]
    y = np.zeros((*x.shape[:2], *counts))
    for cell in product(*map(range, counts)):
        spans = [
            (i * s - b, min(i * s - b + k, n + a)) for i, (n, k, s, b, a) in zip(cell, axes, strict=True)
        ]
        inside = x[..., *(slice(max(start, 0), end) for start, end in spans)].reshape(*x.shape[:2], -1)
        divisor = np.prod([end - start for start, end in spans]) if method == "AVE" else inside.shape[2]
        y[..., *cell] = inside.max(2) if method == "MAX" else inside.sum(2) / divisor
    return y


@pytest.mark.parametrize("method", ["MAX", "AVE", "AVE_EXC_PAD", "AVE_TF"])
@pytest.mark.parametrize(
    ("fields", "before", "after", "rounded"),
    [
        ("pad: 1", (1, 1), (1, 1), ceil),
        ("pad_t: 2 pad_r: 1", (2, 0), (0, 1), ceil),
        ("pad_l: 1 pad_b: 2 pad_r: 2", (0, 1), (2, 2), ceil),
        ("pad_b: 1 pad_l: 2 ceil_mode: false", (0, 2), (1, 0), floor),
        ("pad_type: 1", (1, 0), (1, 1), floor),
    ],
)
def test_pooling_with_uneven_padding(method, fields, before, after, rounded):
    y = run("Pooling", f"pooling_param {{ pool: {method} kernel_size: 3 stride: 2 {fields} }}", x=X)
    assert_close(y, pooled(X, method, (3, 3), (2, 2), before, after, rounded))


@pytest.mark.parametrize("method", ["MAX", "AVE"])
def test_pooling_of_volumes(method):
    expected = pooled(VOLUME, method, (2, 3, 3), (1, 2, 2), (0, 1, 1), (0, 1, 1))
    for fields in (
        "kernel_size: [2, 3, 3] stride: 1 stride: 2 stride: 2 pad: [0, 1, 1]",
        "kernel_size_3d: [2, 3, 3] stride_3d: [1, 2, 2] pad_3d: [0, 1, 1]",
    ):
        assert_close(run("Pooling", f"pooling_param {{ pool: {method} {fields} }}", x=VOLUME), expected)
    fields = (
        f"pooling3d_param {{ pool: {method} kernel_size: 2 kernel_depth: 3 stride: 2 temporal_stride: 3 }}"
    )
    assert_close(
        run("Pooling3D", fields, x=VOLUME), pooled(VOLUME, method, (3, 2, 2), (3, 2, 2), [0] * 3, [0] * 3)
    )


def test_a_stride_given_twice_for_a_map_is_refused():
    with pytest.raises(Error, match=r"3:1: .* stride is given twice"):
        run("Pooling", "pooling_param { kernel_size: 3 stride: 2\nstride: 1 }", x=X)


def convolved(x, w, before, after, stride=1, dilation=1):
    x = np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)])
    axes, spans = tuple(range(2, x.ndim)), [dilation * (k - 1) + 1 for k in w.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, axes)
    steps = [
        slice(None, None, int(n)) for n in (*np.broadcast_to(stride, len(axes)), *[dilation] * len(axes))
    ]
    sums = np.tensordot(windows[:, :, *steps], w, ([1, *range(x.ndim, windows.ndim)], [1, *axes]))
    return np.moveaxis(sums, -1, 1)


@pytest.mark.parametrize(
    ("fields", "before", "after", "dilation"),
    [
        ("pad_l: 2 pad_b: 1", (0, 2), (1, 0), 1),
        ("pad_type: 1", (1, 0), (1, 1), 1),
        ("hole: 2", (0, 0), (0, 0), 2),
    ],
)
def test_convolution_with_the_forks_geometry(fields, before, after, dilation):
    w, fields = (
        noise(3, 4, 3, 3),
        f"convolution_param {{ num_output: 3 kernel_size: 3 stride: 2 bias_term: false {fields} }}",
    )
    assert_close(run("Convolution", fields, [w], x=X), convolved(X, w, before, after, 2, dilation))


def test_convolution_3d():
    w, bias = noise(3, 2, 2, 3, 3), noise(1, 1, 1, 1, 3)
    fields = "convolution3d_param { num_output: 3 kernel_size: 3 kernel_depth: 2 stride: 2 temporal_pad: 1 }"
    expected = convolved(VOLUME, w, (1, 0, 0), (1, 0, 0), (1, 2, 2)) + bias.reshape(3, 1, 1, 1)
    assert_close(run("Convolution3D", fields, [w, bias], x=VOLUME), expected)


def test_intels_scales_leave_the_result_but_for_an_input_that_is_scaled_already():
    w, fields = noise(3, 4, 1, 1), "convolution_param { num_output: 3 kernel_size: 1 bias_term: false }"
    for forced, factor in ("false", 1), ("true", 4):
        integers = f"quantization_param {{ bw_params: 8 scale_in: 4 force_u8_input: {forced} }}"
        with pytest.warns(InputWarning, match="integer arithmetic"):
            y = run("Convolution", fields + integers, [w], x=X * factor)
        assert_close(y, convolved(X, w, (0, 0), (0, 0)))


def test_intels_batch_norm_scales_and_shifts_only_if_it_has_those_blobs():
    mean, variance, scale, shift = (abs(noise(4, 1, 1, seed=seed)) for seed in range(4))
    sums, fields = [2 * mean, 2 * variance, [2]], "batch_norm_param { filler { value: 1 } bias_filler { } }"
    expected = (X - mean) / np.sqrt(variance + 1e-5)
    assert_close(run("BatchNorm", fields, sums, x=X), expected)
    assert_close(run("BatchNorm", fields, [*sums, scale, shift], x=X), expected * scale + shift)


WIDE = X * 8
ONE_BOTTOM = [
    ("ReLU", "relu_param { relu6: true }", np.clip(WIDE, 0, 6)),
    (
        "ReLU",
        "relu_param { negative_slope: 0.5 maximum: 3 minimum: -1 }",
        np.clip(np.maximum(WIDE, WIDE / 2), -1, 3),
    ),
    ("ReLU", "relu_param { relu6: true minimum: 1 }", np.clip(WIDE, 1, 6)),
    ("HardSwish", "", WIDE * np.clip(WIDE + 3, 0, 6) / 6),
    ("Mish", "", WIDE * np.tanh(np.log1p(np.exp(WIDE)))),
    ("SeLu", "", 1.050700987 * np.where(WIDE > 0, WIDE, 1.67326324 * np.expm1(WIDE))),
    ("SeLuDropout", "selu_dropout_param { dropout_ratio: 0.5 }", WIDE),
    ("Transpose", "transpose_param { dim: [3, 2, 0, 1] }", WIDE.transpose(3, 2, 0, 1)),
    ("Reverse", "", WIDE[::-1]),
    ("Flip", "", WIDE[..., ::-1]),
    ("Flip", "flip_param { flip_width: false flip_height: true }", WIDE[:, :, ::-1]),
    (
        "Pad",
        "pad_param { paddings: [0, 0, 1, 0, 0, 2, 3, 1] constant_values: 5 }",
        np.pad(WIDE, [(0, 0), (1, 0), (0, 2), (3, 1)], constant_values=5),
    ),
    ("UpsampleDarknet", "upsample_darknet_param { stride: 3 }", WIDE.repeat(3, 2).repeat(3, 3)),
    ("Concat", "concat_param { per_fla_fuse: true }", WIDE.transpose(0, 2, 3, 1).reshape(2, -1, 1, 1)),
]


@pytest.mark.parametrize(("kind", "fields", "expected"), ONE_BOTTOM, ids=[row[0] for row in ONE_BOTTOM])
def test_a_layer_with_one_bottom(kind, fields, expected):
    assert_close(run(kind, fields, x=WIDE), expected)


def test_layers_that_broadcast():
    functions = np.add, np.subtract, np.multiply, np.divide, np.maximum, np.minimum
    for kind, function in zip(["Add", "Sub", "Mul", "Div", "Maximum", "Minimum"], functions, strict=True):
        assert_close(run(kind, a=X[:, :, :1], b=noise(7, 1)), function(X[:, :, :1], noise(7, 1)), kind)
    assert_close(run("Eltwise", "eltwise_param { operation: DIV }", a=X, b=X[::-1]), X / X[::-1])
    assert_close(run("Eltwise", "eltwise_param { operation: MIN }", a=X, b=-X), -abs(X))
    assert_close(run("ChannelScale", a=X, b=X[:, 0]), X * X[:, :1])


def test_space_to_batch_and_back():
    padded = np.pad(X, [(0, 0), (0, 0), (1, 0), (1, 2)])
    items = np.concatenate([padded[:, :, i::2, j::3] for i, j in product(range(2), range(3))])
    block, margins = "block_shape: [1, 2, 3]", [0, 0, 1, 0, 1, 2]
    assert_close(
        run("SpaceToBatchND", f"space_to_batch_nd_param {{ {block} paddings: {margins} }}", x=X), items
    )
    assert_close(run("BatchToSpaceND", f"batch_to_space_nd_param {{ {block} crops: {margins} }}", x=items), X)


def test_synopsyss_batch_norms():
    mean, variance = noise(4, 1, 1), abs(noise(4, 1, 1, seed=1))
    y = run(
        "BatchNorm", "batch_norm_param { eps: 0.5 add_eps_before_sqrt: false }", [mean, variance, [1]], x=X
    )
    assert_close(y, (X - mean) / (np.sqrt(variance) + 0.5))
    y = run("BN", "bn_param { icnet: false frozen: true bn_mode: INFERENCE }", [mean, variance], x=X)
    assert_close(y, X * mean + variance)


def test_squeeze():
    x = noise(1, 3, 1, 1)
    assert_close(run("Squeeze", x=x), x.ravel())
    assert_close(run("Squeeze", "squeeze_param { axis: [2, -1] }", x=x), x.reshape(1, 3))


def test_the_orders_of_a_pixel_shuffle():
    x, by_channel, by_block = noise(1, 8, 2, 3), np.zeros((1, 2, 4, 6)), np.zeros((1, 2, 4, 6))
    for c, i, j in product(range(2), repeat=3):
        by_channel[:, c, i::2, j::2], by_block[:, c, i::2, j::2] = (
            x[:, 4 * c + 2 * i + j],
            x[:, (2 * i + j) * 2 + c],
        )
    assert_close(run("Reshape", "reshape_param { pixelshuffler: 2 }", x=x), by_channel)
    fields = 'depth_to_space_param { block_size: 2 data_format: "%s" }'
    assert_close(run("DepthToSpace", fields % "CRD", x=x), by_channel)
    assert_close(run("DepthToSpace", fields % "NCHW", x=x), by_block)
    assert_close(
        run("DepthToSpace", fields % "NHWC", x=x.transpose(0, 2, 3, 1)), by_block.transpose(0, 2, 3, 1)
    )


@pytest.mark.parametrize("mode", ["", "align_corners: true", "half_pixel_centers: true"])
@pytest.mark.parametrize(
    ("size", "sizes"),
    [("scale_height: 2 scale_width: 3", (14, 18)), ("scale_height: 1.7 output_width: 4", (11, 4))],
)
def test_tensorflows_resizing(mode, size, sizes):
    linear = nearest = X
    for axis, new in enumerate(sizes, 2):
        old, cells = X.shape[axis], np.arange(new)
        places = (
            cells * (old - 1) / (new - 1) if "corners" in mode else (cells + 0.5 * bool(mode)) * old / new
        )
        nearest = nearest.take(np.floor(places + 0.5 * ("corners" in mode)).astype(int), axis)
        places = np.clip(places - 0.5 * ("half" in mode), 0, old - 1)
        linear = np.moveaxis(
            np.tensordot(linear, np.maximum(1 - abs(np.arange(old)[:, None] - places), 0), (axis, 0)),
            -1,
            axis,
        )
    assert_close(
        run("ResizeBilinear", f'resize_bilinear_param {{ {size} {mode} data_format: "NCHW" }}', x=X), linear
    )
    y = run(
        "ResizeNearestNeighbor",
        f"resize_nearest_neighbor_param {{ {size} {mode} }}",
        x=X.transpose(0, 2, 3, 1),
    )
    assert_close(y, nearest.transpose(0, 2, 3, 1))


def test_deconvnets_old_layers():
    text = """input: "x" input_dim: [1, 1, 3, 3]
    layers { bottom: "x" top: "p" top: "mask" name: "p" type: POOLING
             pooling_param { kernel_size: 2 stride: 2 } }
    layers { bottom: "p" top: "p" name: "bn" type: BN
             bn_param { scale_filler { value: 2 } bn_mode: INFERENCE } }
    layers { bottom: "p" bottom: "mask" top: "y" name: "y" type: UNPOOLING
             unpooling_param { unpool: MAX kernel_size: 2 stride: 2 unpool_size: 3 } }"""
    graph = Net(text).lower().graph
    x = np.array([[[[1, 5, 2], [3, 4, 6], [9, 8, 7]]]], np.float32)
    assert evaluate(graph, {"x": x})["y"][0, 0].tolist() == [[0, 10, 0], [0, 0, 12], [18, 0, 14]]


def test_fixed_neuron_rounds_halves_up_and_truncates_pictures():
    x = [-9, -0.375, -0.3, 0.125, 0.45, 9]
    assert run("FixedNeuron", "fixed_param { bit_width: 4 }", [[2]], x=x).tolist() == [
        -2,
        -0.25,
        -0.25,
        0.25,
        0.5,
        1.75,
    ]
    truncated = run("FixedNeuron", "fixed_param { follow_data_layer: true }", [[2]], x=x)
    assert truncated.tolist() == [-9, -0.25, -0.25, 0, 0.25, 9]
    with pytest.raises(Error, match="write phase: TEST"):
        run("FixedNeuron", "phase: TRAIN", x=x)


def test_selu_dropout_keeps_the_mean_and_the_variance():
    x = np.random.default_rng(0).standard_normal((200, 200))
    y = Net(
        layer("SeLuDropout", fields="selu_dropout_param { dropout_ratio: 0.3 }"), {"x": x}, phase="train"
    ).run()["y"]
    assert np.allclose([y.mean(), y.var(), np.mean(y == np.median(y[y < -0.9]))], [0, 1, 0.3], atol=0.03)


def test_lstm_has_its_bias_last_and_forgets_between_runs():
    x, weights = noise(4, 2, 3, 2), [noise(20, 6), noise(20, 5), noise(20)]
    h, c, expected = np.zeros((2, 5)), 0, []
    for step in x.reshape(4, 2, 6):
        i, f, o, g = np.split(step @ weights[0].T + h @ weights[1].T + weights[2], 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        expected.append(h := sigmoid(o) * np.tanh(c))
    net = Net(
        layer("Lstm", fields="lstm_param { num_output: 5 clipping_threshold: 1 }"), {"x": x}, {"y": weights}
    )
    module = net.load().compile("onnxruntime", threads=1)
    for _ in range(2):
        assert_close(module.run(net.inputs)["y"], expected)


@pytest.mark.parametrize(
    ("fields", "blank", "lengths"),
    [
        ("", 0, None),
        ("blank_index: 1 ctc_merge_repeated: false", 1, None),
        ("", 2, [9, 4, 1]),
        ("blank_index: 0", 0, [9, 4, 1]),
    ],
)
def test_ctc_decoding(fields, blank, lengths):
    scores, expected = noise(9, 3, 3).round(), np.full((3, 9), -1)
    bottoms, lengths = (
        {"scores": scores} | ({"going": np.arange(9)[:, None] % lengths} if lengths else {}),
        lengths or [9] * 3,
    )
    for row, labels, length in zip(expected, scores.argmax(2).T, lengths, strict=True):
        merged = labels[:length] if "merge" in fields else [label for label, _ in groupby(labels[:length])]
        text = [label for label in merged if label != blank]
        row[: len(text)] = text
    assert_close(
        run("CTCGreedyDecoder", f"ctc_decoder_param {{ {fields} }}", **bottoms), expected[..., None, None]
    )


@pytest.mark.parametrize(("bottleneck", "weight"), [(False, 0), (True, 4)])
def test_dense_block(bottleneck, weight):
    def norms(widths, seed):
        return [
            [abs(noise(1, n, 1, 1, seed=seed + 10 * kind + i)) for i, n in enumerate(widths)]
            for kind in range(4)
        ]

    def unit(x, w, scale, shift, mean, variance):
        x = (x - mean / (weight or 1)) / np.sqrt(variance / (weight or 1) + 1e-5) * scale + shift
        return convolved(np.maximum(x, 0), w, *[(w.shape[2] // 2,) * 2] * 2)

    wide = [noise(2, 8 if bottleneck else n, 3, 3, seed=n) for n in (4, 6)]
    narrow, outer, inner, y = [noise(8, n, 1, 1) for n in (4, 6)], norms((4, 6), 0), norms((8, 8), 50), X
    for i in range(2):
        grown = unit(y, (narrow if bottleneck else wide)[i], *(kind[i] for kind in outer))
        y = np.hstack([y, unit(grown, wide[i], *(kind[i] for kind in inner)) if bottleneck else grown])
    kinds = [wide, *outer] + [narrow, *inner] * bottleneck
    fields = f"denseblock_param {{ numTransition: 2 growthRate: 2 use_BC: {bottleneck} }}"
    assert_close(run("DenseBlock", fields, [*(blob for kind in kinds for blob in kind), [weight]], x=X), y)


def test_an_exported_file_draws_its_own_noise_for_each_layer_and_run():
    fields = "dropout_param { sample_weights_test: true dropout_ratio: 0.25 }"
    net = Net(
        layer("Dropout", "x", "a", fields) + layer("Dropout", "x", "b", fields), {"x": np.ones((100, 100))}
    )
    session = onnxruntime.InferenceSession(net.load().to_onnx().SerializeToString())
    runs = np.reshape([session.run(None, net.inputs) for _ in range(2)], (4, -1))
    assert np.allclose(np.unique(runs), [0, 4 / 3]) and np.allclose(runs.mean(1), 1, atol=0.03)
    assert np.allclose(np.corrcoef(runs), np.eye(4), atol=0.05)


def test_an_exported_file_draws_dummy_data():
    fields = """dummy_data_param { shape { dim: 9999 }
        data_filler { type: "gaussian" mean: 3 std: 2 } data_filler { type: "uniform" min: -1 max: 5 } }"""
    net = Net(layer("DummyData", "", "a b", fields) + layer("AbsVal"), {"x": X})
    a, b = onnxruntime.InferenceSession(net.load().to_onnx().SerializeToString()).run(["a", "b"], net.inputs)
    assert np.allclose([a.mean(), a.std(), b.mean(), b.min(), b.max()], [3, 2, 2, -1, 5], atol=0.1)
