"""Small graphs that cover every primitive, on sizes that fill no vector or tile evenly.

A case is a function of values, and for each of them a shape, to be filled with noise, or an array.
It returns one value or several. NumPy arrays inside it become constants.
"""

from dataclasses import dataclass

import numpy as np

from netc.graph import Dim, Graph, Value, Window, ops


@dataclass(frozen=True)
class Case:
    function: object
    operands: tuple

    def arrays(self):
        rng = np.random.default_rng(1)
        drawn = (rng.standard_normal(x) if isinstance(x, tuple) else x for x in self.operands)
        return {f"x{i}": np.asarray(array, np.float32) for i, array in enumerate(drawn)}

    def graph(self):
        inputs = {name: ops.input(name=name, shape=array.shape) for name, array in self.arrays().items()}
        results = self.function(*inputs.values())
        results = [results] if isinstance(results, Value) else results
        return Graph(inputs, {f"y{i}": value for i, value in enumerate(results)})


# Fast sigmoids subtract from 1, so even a tiny result may be off by the last place of that.
SIGMOID_ERROR = 2 * np.finfo(np.float32).eps


def assert_same(actual, expected, tolerance=1e-4):
    """The same outputs, to within a fraction of each number plus its array's median size."""
    assert list(actual) == list(expected)
    for name, array in expected.items():
        typical = np.median(np.abs(array)) if array.size else 0
        assert (actual[name].shape, actual[name].dtype) == (array.shape, array.dtype), name
        np.testing.assert_allclose(
            actual[name], array, tolerance, tolerance * typical + SIGMOID_ERROR, err_msg=name
        )


CASES = {}


def case(name, function, *operands):
    assert name not in CASES
    CASES[name] = Case(function, operands)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def whole(low, high, *shape):
    return np.random.default_rng(shape).integers(low, high, shape)


MAP = 2, 5, 7, 9

# Elementwise

case("arithmetic", lambda a, b: (a + b, a - b, a * b, a / b), MAP, (5, 1, 9))
case("arithmetic-with-numbers", lambda x: (x + 1, 2 - x, -x, 3 / x, x / 3), MAP)
case("arithmetic-on-scalars", lambda a, b: a * b + 1, (), ())
case("both-operands-broadcast", lambda a, b: a * b, (3, 1, 5), (7, 1))
case("extremes", lambda a, b: (ops.maximum(a, b), ops.minimum(a, b), ops.maximum(a, 0.5)), MAP, (9,))
case("comparisons", lambda a, b: (a < b, ops.equal(a, b), (a > b) * a), whole(0, 3, 5, 7), whole(0, 3, 7))
case("comparison-moved", lambda x: ops.slice((x > 0).transpose(1, 0), axis=0, start=1, length=3), (5, 7))
case("where", lambda c, x: (ops.where(c, x, 2.0), ops.where(x > 0, c, x)), whole(-1, 2, 7, 1), (7, 9))
case("rounding", lambda x: (ops.abs(x), ops.floor(x * 3)), MAP)
case("bytes", lambda x: [ops.fake_quantize(x, scale=1 / 64, zero_point=z) for z in (0, 100, 128)], MAP)
case("roots-and-logs", lambda x: (ops.sqrt(x), ops.log(x), ops.exp(x)), np.exp(noise(*MAP)))
case("powers", lambda x: [ops.power(x, exponent=e) for e in (2, 0.5, -0.75, 1, 0)], np.exp(noise(5, 7)))
case("whole-powers-of-negatives", lambda x: [ops.power(x, exponent=e) for e in (2.0, 3.0, -1.0, 5.0)], (5, 7))
case("rectifiers", lambda x: (ops.relu(x), ops.relu(x, slope=0.1), ops.relu(x, slope=-2.0)), MAP)
case("clip", lambda x: (ops.clip(x, low=-0.5, high=1.0), ops.clip(x, low=0.0, high=np.inf)), MAP)
for smooth in ops.sigmoid, ops.tanh, ops.softplus, ops.mish:
    case(smooth.name, smooth, noise(*MAP) * 3)
    case(f"{smooth.name}-far-out", smooth, np.array([-1e4, -100, -30, 0, 30, 100, 1e4]))
case("parametric-relu", lambda x: ops.where(x > 0, x, x * noise(5, 1, 1)), MAP)
case("scale-and-shift", lambda x: x * noise(5, 1, 1) + noise(1, 5, 1, 1), MAP)

# Leaves and markers

case("input-and-constant-as-outputs", lambda x: (x, x, ops.as_value(noise(3, 2))), (3, 5))
case("one-value-twice", lambda x: [x + 1] * 2, (3, 5))
case("unread-input", lambda a, b: a + 1, (3,), (5,))
case("variable", lambda x: x + ops.variable(array=noise(7)), (5, 7))
case("markers", lambda x: ops.stop_gradient(x) + ops.with_gradient(x * 2, x * 3), (5, 7))
case("range", lambda x: ops.within(x, low=-1.0, high=1.0) * 2, (5, 7))


def running_total(x):
    return ops.host(x, function=lambda array: array.cumsum(1), shape=x.shape)


case("host-in-the-middle", lambda x: running_total(running_total(x * 2) + x) * ops.exp(x), (5, 7))
case("host-at-both-ends", lambda x: running_total(running_total(running_total(x)) + 1), (5, 7))
case("host-without-inputs", lambda x: x + ops.host(function=lambda: noise(7), shape=(7,)), (5, 7))

# Movement

case("reshape", lambda x: (x.reshape(2, -1), x.reshape(7, 10, 9), x.reshape(-1)), MAP)
case("reshape-to-scalar", lambda x: x.reshape() + 1, (1, 1))
case("transpose", lambda x: (x.transpose(0, 2, 3, 1), x.transpose(3, 1, 0, 2)), MAP)
case("depth-to-space", lambda x: x.reshape(2, 2, 2, 3, 5, 7).transpose(0, 3, 4, 1, 5, 2), (2, 12, 5, 7))
case("broadcast", lambda x: ops.broadcast(x, shape=(3, 5, 7)), (5, 1))
case("slice", lambda x: [ops.slice(x, axis=axis, start=1, length=1 + axis) for axis in range(4)], MAP)
case("slice-with-step", lambda x: ops.slice(x, axis=3, start=2, length=3, step=3), MAP)
case("split", lambda x: [ops.slice(x, axis=1, start=s, length=n) for s, n in [(3, 2), (0, 1), (1, 2)]], MAP)
case("concat-channels", lambda a, b: ops.concat(a, b, a, axis=1), MAP, (2, 19, 7, 9))
case("concat-with-constant", lambda x: ops.concat(noise(5, 2), x, x > 0, axis=1), (5, 7))
case("concat-batches", lambda a, b: ops.concat(a, b, axis=0), MAP, (1, 5, 7, 9))
case("pad", lambda x: ops.pad(x, before=(0, 1, 2, 0), after=(1, 0, 1, 3), fill=-1.5), MAP)
case("upsample", lambda x: [ops.upsample(x, factors=f) for f in [(1, 1, 2, 2), (1, 2, 3, 1)]], MAP)
case("upsample-matrix", lambda x: ops.upsample(x, factors=(7, 3)), (5, 11))

# Reductions

for reduction in ops.reduce_sum, ops.reduce_mean, ops.reduce_max:
    case(
        reduction.name,
        lambda x, op=reduction: [op(x, axes=axes) for axes in [(1,), (2, 3), (0, 2, 3), (0, 1, 2, 3), ()]],
        MAP,
    )
case("softmax", lambda x: [ops.softmax(x * 30, axis=axis) for axis in range(4)], MAP)
case("lrn", lambda x: ops.lrn(x, size=3, alpha=0.8, beta=0.75, bias=2.0), MAP)
case("lrn-wider-than-the-channels", lambda x: ops.lrn(x, size=7, alpha=1.0, beta=0.6, bias=1.0), MAP)
case("lrn-of-vectors", lambda x: ops.lrn(x, size=3, alpha=1.0, beta=0.75, bias=1.0), (3, 7))
case("lrn-that-amplifies", lambda x: ops.lrn(x, size=3, alpha=1.0, beta=-0.5, bias=1.0), MAP)
case("matmul", lambda a, b: a @ b, (5, 37), (37, 19))
case("matmul-transposed", lambda a, b: a.transpose(1, 0) @ b.transpose(1, 0), (37, 5), (19, 37))
case("inner-product", lambda x: ops.relu(x @ ops.as_value(noise(67, 37).T) + noise(67)), (3, 37))
case("inner-product-of-one", lambda x, w, b: x @ w.transpose(1, 0) + b, (1, 37), (19, 37), (19,))

# Convolution: channels in, channels out, groups, the map's size and the window

CONVOLUTIONS = {
    "3x3": (19, 21, 1, (13, 11), Window.of((3, 3), before=1)),
    "3x3-on-a-picture": (3, 17, 1, (13, 11), Window.of((3, 3), before=1)),
    "3x3-wide": (48, 64, 1, (14, 9), Window.of((3, 3), before=1)),
    "1x1": (19, 35, 1, (7, 9), Window.of((1, 1))),
    "1x1-strided": (5, 3, 1, (8, 9), Window.of((1, 1), 2)),
    "1x1-padded": (5, 3, 1, (4, 3), Window.of((1, 1), before=1)),
    "strided": (5, 7, 1, (12, 11), Window.of((3, 3), 2, 1)),
    "lopsided": (3, 5, 1, (11, 12), Window.of((2, 5), (3, 2), (1, 0), (0, 2))),
    "dilated": (3, 5, 1, (11, 13), Window.of((3, 2), (1, 2), 2, dilation=(2, 3))),
    "grouped": (6, 15, 3, (8, 9), Window.of((3, 3), 2, 1)),
    "depthwise": (19, 19, 19, (7, 9), Window.of((3, 3), before=1)),
    "depthwise-doubling": (5, 10, 5, (9, 8), Window.of((5, 5), 2, 2)),
    "whole-map": (5, 7, 1, (3, 4), Window.of((3, 4))),
    "0d": (6, 4, 2, (), Window.of(())),
    "1d": (3, 5, 1, (12,), Window.of((3,), 2, 1)),
    "3d": (4, 6, 2, (5, 6, 7), Window.of((2, 3, 3), (1, 2, 1), (0, 1, 1))),
}


def convolution_cases(name, channels, filters, groups, sizes, window):
    x, dy = (2, channels, *sizes), (2, filters, *window.positions(sizes))
    w = noise(filters, channels // groups, *window.kernel)
    attrs = {"window": window, "groups": groups}
    extra = tuple((n - o) % s for n, o, s in zip(sizes, window.overhang, window.stride, strict=True))

    def layer(y):
        return ops.relu(y + noise(y.shape[1], *(1,) * len(sizes)), slope=0.1)

    case(f"conv-{name}", lambda x, w: ops.conv(x, w, **attrs), x, w)
    case(f"conv-layer-{name}", lambda x: layer(ops.conv(x, w, **attrs)), x)
    case(f"conv-transpose-{name}", lambda dy, w: ops.conv_transpose(dy, w, **attrs, extra=extra), dy, w)
    case(f"conv-weight-gradient-{name}", lambda x, dy: ops.conv_weight_gradient(x, dy, **attrs), x, dy)
    if name in ("strided", "grouped"):
        case(f"deconv-layer-{name}", lambda dy: layer(ops.conv_transpose(dy, w, **attrs)), dy)


for name, geometry in CONVOLUTIONS.items():
    convolution_cases(name, *geometry)


def residual_block(x):
    narrow = ops.mish(ops.conv(x, noise(9, 19, 1, 1) / 4, window=Window.of((1, 1))) + noise(9, 1, 1))
    wide = ops.conv(narrow, noise(19, 9, 3, 3) / 9, window=Window.of((3, 3), before=1))
    return ops.concat(ops.relu(wide * noise(19, 1, 1) + 0.5) + x, narrow, axis=1), wide


case("residual-block", residual_block, (1, 19, 7, 9))

# Pooling

POOLS = {
    "2x2": ((8, 10), Window.of((2, 2), 2)),
    "overlapping": ((8, 9), Window.of((3, 3), 2, 0, 1)),
    "same-size": ((7, 9), Window.of((5, 5), 1, 2)),
    "lopsided": ((7, 9), Window.of((2, 3), (1, 2), (0, 1), (1, 2))),
    "with-gaps": ((7, 10), Window.of((2, 2), 3, 0, 1)),
    "unreached-padding": ((7, 7), Window.of((2, 2), 3, 0, 3)),
    "dilated": ((7, 9), Window.of((2, 3), 1, 2, dilation=2)),
    "1d": ((11,), Window.of((3,), 2, 1)),
    "3d": ((4, 5, 6), Window.of((2, 3, 2), 2, (0, 1, 0))),
}


def pooling_cases(name, sizes, window):
    # Few and negative numbers: there are ties, and padding taken as 0 would win.
    x, dy = whole(-6, 0, 2, 5, *sizes), (2, 5, *window.positions(sizes))
    for pool in ops.max_pool, ops.max_pool_indices, ops.average_pool:
        case(f"{pool}-{name}", lambda x, pool=pool: pool(x, window=window), x)
    case(f"max_pool_gradient-{name}", lambda dy, x: ops.max_pool_gradient(dy, x, window=window), dy, x)


for name, geometry in POOLS.items():
    pooling_cases(name, *geometry)

for pool in ops.max_pool, ops.average_pool:
    for after in 0, 1:
        case(
            f"{pool}-of-padded-map-{after}",
            lambda x, pool=pool, after=after: pool(
                ops.pad(x, before=(0, 0, 1, 1), after=(0, 0, 1, 1)), window=Window.of((3, 3), 2, 0, after)
            ),
            whole(-6, 0, 2, 5, 8, 9),
        )

# Selection, with indices beyond both ends

case("take", lambda x, i: [ops.take(x, i, axis=axis) for axis in (0, 1, 3)], MAP, whole(-2, 11, 3, 4))
case("take-at-constants", lambda x: (ops.take(x, [8, -1, 2], axis=2), ops.take(x, 1, axis=1)), MAP)
case("take-from-a-table", lambda i: ops.take(noise(7, 3), i, axis=0), whole(0, 7, 2, 5))
case("take-along", lambda x, i: ops.take_along(x, i, axis=1), (3, 5, 7), whole(-1, 7, 3, 9, 7))
case("scatter-add", lambda x, i: ops.scatter_add(x, i, axis=1, length=5), (3, 9, 7), whole(-1, 7, 3, 9, 7))
case(
    "top-k",
    lambda x: [ops.top_k(x, axis=axis, k=k) for axis, k in [(1, 1), (1, 3), (3, 9), (0, 2)]],
    whole(0, 4, *MAP),
)


def positive_rows(x):
    """A length that only the run tells, in use as a shape and as a number, on both sides of a host."""
    rows = ops.nonzero(ops.slice(x, axis=1, start=0, length=1).reshape(-1) > 0, count=Dim(5, "rows"))
    kept, count = ops.take(x, rows, axis=0), rows.shape[0]
    numbered = running_total(kept) + ops.iota(length=count).reshape(count, 1) * ops.size(of=count * 2 + 1)
    return rows, kept.reshape(1, 1, count, 3), kept.reshape(count * 3), numbered


case("nonzero", lambda x: ops.nonzero(x, count=Dim(5, "found")), whole(-1, 2, 19))
case("some-rows", positive_rows, (11, 3))
case("no-rows", positive_rows, -np.ones((11, 3)))


def suppressed(corners, scores, above):
    boxes = ops.concat(corners, corners + 2, axis=2)
    return ops.suppress(boxes, scores, overlap=0.3, above=above, most=6, count=Dim(5, "kept"))


case("suppress", lambda *operands: suppressed(*operands, 0.1), (2, 37, 2), (2, 3, 37))
case("suppress-with-ties", lambda *operands: suppressed(*operands, 0), (1, 19, 2), whole(0, 3, 1, 2, 19))
case("suppress-negatives", lambda *operands: suppressed(*operands, -1.0), (1, 9, 2), (1, 3, 9))
case("suppress-all", lambda *operands: suppressed(*operands, 9.0), (2, 37, 2), (2, 3, 37))
