"""Seeded random nets over unusual mixes of parameters, against real Caffe."""

import warnings
from random import Random

import numpy as np
import pytest

import netc
from tests.layers.caffe.live import assert_like_caffe, probed, run_caffe, scored, with_weights_of
from tests.layers.nets import Net, assert_close, layer, noise


def random_fields(rng, shape):
    """A layer's type, its fields, and its counts of bottoms and tops. It need not fit `shape`."""
    pick, between = rng.choice, rng.randint

    def some(**fields):
        return " ".join(f"{key}: {value}" for key, value in fields.items() if rng.random() < 0.5)

    def pair(stem, field, low, high, lists=False):
        forms = [
            f"{field}: {between(low, high)}",
            f"{stem}_h: {between(low, high)} {stem}_w: {between(low, high)}",
        ]
        each = [between(low, high) for _ in shape[2:]]
        return pick(forms[: 1 + (len(shape) == 4)] + [f"{field}: {each}"] * (lists and bool(each)))

    def window(lists):
        rest = pair("stride", "stride", 1, 3, lists), pair("pad", "pad", 0, 2, lists)
        return " ".join(
            [pair("kernel", "kernel_size", 1, 4, lists), *(f for f in rest if rng.random() < 0.6)]
        )

    axis, flag, method = (
        between(-len(shape), max(len(shape) - 1, 0)),
        pick([True, False]),
        pick(["MAX", "AVE"]),
    )
    count, number = between(1, 4), round(rng.uniform(0.2, 2), 2)
    dims = [pick([0, 0, 1, 2]) for _ in range(between(0, 2))]
    dims.insert(between(0, len(dims)), -1)
    filters = f"num_output: {2 * count} {window(True)} {some(group=2, dilation=2, bias_term=False)}"
    spans = some(axis=axis, num_axes=between(-1, 2))
    region = some(norm_region="WITHIN_CHANNEL", k=number, alpha=number, beta=0.4, local_size=2 * count - 1)
    operation = pick(["SUM", "ASUM", "SUMSQ", "MEAN"])
    choices = [
        *[("Convolution", f"convolution_param {{ {filters} }}", 1, 1)] * 3,
        ("Convolution", f"convolution_param {{ num_output: 2 kernel_size: 2 axis: {axis % 3} }}", 1, 1),
        ("Deconvolution", f"convolution_param {{ {filters} }}", 1, 1),
        ("Im2col", f"convolution_param {{ kernel_size: 2 {some(stride=2, pad=1, dilation=2)} }}", 1, 1),
        *[("Pooling", f"pooling_param {{ pool: {method} {window(False)} }}", 1, 1)] * 4,
        ("Pooling", f"pooling_param {{ pool: {method} global_pooling: true }}", 1, 1),
        ("SPP", f"spp_param {{ pool: {method} pyramid_height: {between(1, 3)} }}", 1, 1),
        ("InnerProduct", f"inner_product_param {{ num_output: 3 {some(axis=axis, transpose=True)} }}", 1, 1),
        ("LRN", f"lrn_param {{ {region} }}", 1, 1),
        ("BatchNorm", f"batch_norm_param {{ eps: 0.01 {some(use_global_stats=flag)} }}", 1, 1),
        ("MVN", f"mvn_param {{ eps: 0.1 {some(across_channels=True, normalize_variance=False)} }}", 1, 1),
        ("Scale", f"scale_param {{ {spans} {some(bias_term=True)} }}", 1, 1),
        ("Scale", f"scale_param {{ axis: 0 {some(bias_term=True)} }}", 2, 1),
        ("Bias", f"bias_param {{ {spans} }}", 1, 1),
        ("PReLU", f"prelu_param {{ {some(channel_shared=True)} }}", 1, 1),
        ("ReLU", f"relu_param {{ {some(negative_slope=number - 1)} }}", 1, 1),
        (pick(["TanH", "Sigmoid", "BNLL", "AbsVal", "ELU"]), "", 1, 1),
        ("Power", f"power_param {{ {some(power=2, scale=-number, shift=number)} }}", 1, 1),
        ("Softmax", f"softmax_param {{ {some(axis=axis)} }}", 1, 1),
        ("Reduction", f"reduction_param {{ axis: {axis} {some(operation=operation, coeff=number)} }}", 1, 1),
        ("Reshape", f"reshape_param {{ shape {{ dim: {dims} }} {spans} }}", 1, 1),
        ("Flatten", f"flatten_param {{ {some(axis=axis, end_axis=between(-2, 2))} }}", 1, 1),
        ("Tile", f"tile_param {{ tiles: {between(1, 3)} {some(axis=axis)} }}", 1, 1),
        ("Slice", f"slice_param {{ {some(axis=axis, slice_point=count)} }}", 1, 2),
        ("Concat", f"concat_param {{ {some(axis=axis)} }}", between(1, 3), 1),
        ("Crop", f"crop_param {{ {some(axis=axis, offset=1)} }}", 2, 1),
        ("Eltwise", f"eltwise_param {{ operation: {pick(['SUM', 'PROD', 'MAX'])} }}", between(2, 3), 1),
    ]
    return pick(choices)


def random_nets(seed):
    """A net that netc takes, and the nets on the way to it whose last layer netc refused."""
    rng = Random(seed)
    shape = (
        rng.randint(1, 3),
        rng.choice([2, 3, 4, 6]),
        *(rng.randint(3, 9) for _ in range(rng.choice([1, 2, 2, 2, 2, 3]))),
    )
    inputs, phase = {"x": noise(*shape, seed=seed)}, rng.choice(["train", "test"])
    text, shapes, unread, refused = probed("x"), {"x+": shape}, ["x+"], []
    for number in range(8):
        first = unread[-1] if rng.random() < 0.7 else rng.choice(list(shapes))
        kind, fields, bottoms, tops = random_fields(rng, shapes[first])
        if kind == "Flatten" and any(f'"{first}" type: "{view}"' in text for view in ("Reshape", "Concat")):
            continue  # Caffe loses the gradient where a Flatten follows another view.
        alike = [name for name in shapes if kind == "Crop" or shapes[name] == shapes[first]]
        bottoms, tops = [first, *rng.choices(alike, k=bottoms - 1)], [f"{c}{number}" for c in "ab"[:tops]]
        longer = Net(text + layer(kind, " ".join(bottoms), " ".join(tops), fields), inputs, phase=phase)
        try:
            with warnings.catch_warnings(action="error"):
                made = longer.lower(outputs=tops).graph.outputs
        except netc.Error as error:
            # Caffe goes on from the mean of no cells, with 0 or NaN. netc refuses that on purpose.
            if "last window that lies outside" not in error.cause:
                refused.append(longer)
        except UserWarning:
            continue
        else:
            if all(top.size < 20_000 and top.rank < 7 for top in made.values()):
                text, unread = longer.layers, [name for name in unread if name not in bottoms] + tops
                shapes |= {name: top.shape for name, top in made.items()}
    return Net(text + "".join(map(scored, unread)), inputs, phase=phase), refused


def is_sound(results):
    return results is not None and all(x.size and np.isfinite(x).all() for x in results.values())


def learns(results):
    """Some objectives are constant, such as the sum of a softmax. Their gradients are only rounding."""
    return is_sound(results) and any(abs(x).max() > 1e-4 for key, x in results.items() if key[:2] == "d ")


@pytest.mark.parametrize(
    "start", [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(60, 1200, 60))]
)
def test_random_nets_learn_as_in_caffe_and_only_what_caffe_cannot_run_is_refused(start, caffe, tmp_path):
    nets, refusals = zip(*map(random_nets, range(start, start + 60)), strict=True)
    refused = [net for some in refusals for net in some]
    results = run_caffe(caffe, [*nets, *refused], tmp_path)
    compared = [(net, expected) for net, expected in zip(nets, results, strict=False) if learns(expected)]
    assert len(compared) > 45
    for net, expected in compared:
        assert_like_caffe(net, expected)
    assert [net.text for net, got in zip(refused, results[len(nets) :], strict=True) if is_sound(got)] == []


@pytest.mark.parametrize(
    "start", [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(12, 240, 12))]
)
def test_random_nets_give_caffes_results_on_each_back_end(start, backend, caffe, tmp_path):
    nets = [random_nets(seed)[0] for seed in range(start, start + 12)]
    pairs = [pair for pair in zip(nets, run_caffe(caffe, nets, tmp_path), strict=True) if is_sound(pair[1])]
    assert len(pairs) > 8
    for net, expected in pairs:
        for name, actual in with_weights_of(expected, net).run(backend).items():
            assert_close(actual, expected[name], f"{name} in\n{net.text}", 1e-3)
