"""One compilation for all input sizes: each size against NumPy, and a count of what was compiled for it."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netc.backends.tvm import cpu
from netc.backends.tvm.cpu import runtime
from netc.backends.tvm.cpu.family import TracedExecutable
from netc.graph import Dim, Graph, Window, ops
from netc.graph.autodiff import backward
from netc.graph.evaluate import evaluate
from netc.graph.family import Family, trace_of
from tests.backends.tvm.checking import assert_close
from tests.backends.tvm.graphs import convolutions, noise
from tests.backends.tvm.integers import TOLERANCES, error, marked
from tests.backends.tvm.machines import machine_like, machines


class Sizes:
    """Runs `net(x)` at one shape after another, and notes what each took."""

    def __init__(self, net, arch="avx2", threads=2, axes=("N", 0, "H", "W"), precision="fp32"):
        self.net, self.machine, self.family = net, machine_like(arch, threads, precision), Family({"x": axes})
        self.kernels, self.plans, self.programs = set(), 0, []

    def graph(self, shapes):
        return self.net(ops.input(name="x", shape=shapes["x"]))

    def program(self, shape):
        if program := self.family.program_for({"x": shape}):
            return program
        self.plans += 1
        graph = self.family.lower(self.graph, {"x": shape})
        return TracedExecutable(graph, trace_of(graph), self.machine, cpu).start()

    def check(self, *shapes):
        """Give the counts of new kernels, of new plans and of calls that packed weights."""
        kernels, plans, packing, start = len(self.kernels), self.plans, [], runtime.start

        def noting(executable, *more):
            self.kernels.update(executable.key.kernels)
            packing.append(executable.signature.setup)
            return start(executable, *more)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(runtime, "start", noting)
            for shape in shapes:
                graph = self.graph({"x": shape})
                arrays = {name: noise(*x.shape, seed=len(name)) for name, x in graph.inputs.items()}
                expected = evaluate(graph, {name: array.astype(float) for name, array in arrays.items()})
                self.programs.append((self.program(shape), arrays, expected))
                # The first program runs again, on the arena as the others have left it.
                for program, arrays, expected in self.programs[-1], self.programs[0]:
                    assert_close(program.run(arrays), expected)
        return len(self.kernels) - kernels, self.plans - plans, sum(packing)


def shapes(count, channels, low, high, batch=1, seed=0):
    rng = np.random.default_rng(seed)
    return [
        (int(rng.integers(1, batch + 1)), channels, *rng.integers(low, high, 2).tolist())
        for _ in range(count)
    ]


def conv(x, filters, kernel, stride=1, pad=None, groups=1):
    w = noise(filters, x.shape[1] // groups, kernel, kernel) / np.float32(
        kernel * (x.shape[1] // groups) ** 0.5
    )
    window = Window.of((kernel, kernel), stride, kernel // 2 if pad is None else pad)
    return ops.conv(x, ops.as_value(w), window=window, groups=groups)


def detector(x):
    y = ops.relu(conv(x, 32, 3, 2) * noise(32, 1, 1) + noise(32, 1, 1, seed=1), slope=0.1)
    y = ops.concat(y, ops.mish(conv(y, 48, 3)), axis=1)
    y = conv(ops.max_pool(y, window=Window.of((2, 2), 2, 0, 1)), 80, 3, groups=80)
    y = conv(ops.upsample(ops.average_pool(y, window=Window.of((3, 3), 1, 1)), factors=(1, 1, 2, 2)), 10, 1)
    batch, _, rows, columns = y.shape
    cells = (y + ops.iota(length=columns) / columns).reshape(batch, 2, 5, rows * columns)
    boxes = ops.softmax(cells, axis=2).transpose(0, 1, 3, 2).reshape(batch, -1, 5)
    return Graph({"x": x}, {"boxes": boxes, "mean": ops.reduce_mean(y, axes=(2, 3))})


@pytest.mark.parametrize("arch", ["avx2", "avx512-zen"])
def test_a_new_size_takes_no_kernel_no_plan_and_no_packing(arch):
    sizes = Sizes(detector, arch, axes=(1, 3, "H", "W"))
    assert all(sizes.check((1, 3, 64, 60)))
    assert sizes.check(*shapes(12, 3, 30, 90)) == (0, 0, 0)


def test_maps_down_to_one_pixel_take_a_few_more_kernels_and_the_same_weights():
    sizes = Sizes(detector)
    first, *_ = sizes.check((2, 3, 40, 40))
    tiny = [(1, 3, 1, 1), (3, 3, 1, 9), (2, 3, 9, 1), *shapes(10, 3, 1, 12, batch=3)]
    kernels, _, packing = sizes.check(*tiny)
    assert kernels < 2 * first
    assert packing == 0


@settings(max_examples=12)
@given(convolutions(), machines, st.booleans(), st.integers(0, 99))
def test_a_layer_and_its_gradients_are_right_at_every_size(layer, machine, constant, seed):
    first, filters, window, groups = layer
    weights = noise(filters, first[1] // groups, *window.kernel) / np.float32(first[1] // groups) ** 0.5

    def net(x):
        w = ops.as_value(weights) if constant else ops.variable(array=weights)
        y = ops.conv(x, w, window=window, groups=groups) + noise(filters, 1, 1)
        found = backward({y: y}, [x, w])
        return Graph({"x": x}, {"y": y, "dx": found[x], "dw": found[w]})

    Sizes(net, *machine).check(first, *shapes(4, first[1], max(1, *window.overhang), 34, batch=3, seed=seed))


STEPS = [
    lambda x: conv(x, 24, 3),
    lambda x: conv(x, 5, 1),
    lambda x: conv(x, 17, 3, 2),
    lambda x: conv(x, x.shape[1], 3, groups=x.shape[1]),
    lambda x: ops.conv_transpose(x, noise(x.shape[1], 2, 4, 3) / 4, window=Window.of((4, 3), 2, 1)),
    lambda x: ops.conv_transpose(x, noise(x.shape[1], 16, 3, 3) / 4, window=Window.of((3, 3), (2, 1), 1)),
    lambda x: ops.max_pool(x, window=Window.of((2, 2), 2, 0, 1)),
    lambda x: ops.max_pool(x, window=Window.of((3, 3), 1, 1)),
    lambda x: ops.average_pool(x, window=Window.of((3, 3), 2, 1)),
    lambda x: x * ops.sigmoid(ops.max_pool(x, window=Window.of(x.shape[2:]))),
    lambda x: x - ops.reduce_mean(x * x, axes=(0, 2, 3)),
    lambda x: ops.concat(x, ops.tanh(x), axis=1),
    lambda x: ops.concat(x, ops.tanh(x), axis=3),
    lambda x: ops.slice(x, axis=2, start=0, length=(x.shape[2] + 1) // 2, step=2),
    lambda x: ops.padded(x, (1, 0), (0, 2), 0.5),
    lambda x: x.transpose(0, 1, 3, 2),
    lambda x: ops.softmax(x.reshape(*x.shape[:2], -1), axis=2).reshape(*x.shape) * x.shape[3],
    lambda x: ops.upsample(x, factors=(1, 1, 2, 1)),
    lambda x: ops.take(x, ops.floor(ops.iota(length=x.shape[3] + 1) * 0.5), axis=3),
    lambda x: x * (1 / x.shape[2]) + np.float32(x.shape[3] % 2),
]


@settings(max_examples=12)
@given(st.lists(st.integers(0, len(STEPS) - 1), min_size=2, max_size=4), machines, st.integers(0, 99))
def test_a_random_net_and_its_gradient_are_right_at_every_size(steps, machine, seed):
    def net(x):
        y = reduce(lambda y, step: STEPS[step](y), steps, x)
        return Graph({"x": x}, {"y": y, "dx": backward({y: y}, [x])[x]})

    sizes = [*shapes(4, 19, 1, 20, batch=3, seed=seed), (1, 19, 1, 1)]
    Sizes(net, *machine).check((2, 19, 17, 14), *sizes)


def test_what_numpy_sorts_and_counts_is_replayed_too():
    def net(x):
        scores = conv(x, 2, 1).reshape(-1)
        best = ops.take(scores, ops.top_k(scores, axis=0, k=scores.size // 2), axis=0)
        high = ops.take(
            best, ops.nonzero(ops.slice(best, axis=0, start=0, length=30) > 1, count=Dim(5, "high")), axis=0
        )
        return Graph({"x": x}, {"best": best * 2, "high": high})

    sizes = Sizes(net, axes=(1, 3, "H", "W"))
    sizes.check((1, 3, 12, 12))
    assert sizes.check(*shapes(5, 3, 6, 20)) == (0, 0, 0)


def test_a_much_larger_input_gets_kernels_of_its_own():
    sizes = Sizes(lambda x: Graph({"x": x}, {"y": conv(x, 64, 3)}))
    sizes.check((1, 64, 2, 2), (1, 64, 40, 40))
    assert "Winograd" in {type(kernel).__name__ for kernel in sizes.kernels}


def test_weights_that_were_not_packed_in_the_end_are_not_taken_as_packed(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    sizes = Sizes(lambda x: Graph({"x": x}, {"y": conv(x, 16, 1)}))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runtime, "start", interrupted)
        sizes.program((1, 16, 9, 9))
    sizes.check((1, 16, 9, 9))


@pytest.mark.parametrize("precision", TOLERANCES)
def test_integer_kernels_serve_all_sizes_too(precision):
    def net(x, precision=precision):
        rounded = marked(x, precision)
        layers = {
            "1x1": conv(rounded, 96, 1),
            "3x3": conv(rounded, 96, 3),
            "strided": conv(rounded, 96, 3, 3),
        }
        return Graph({"x": x}, layers)

    sizes = Sizes(net, precision=precision)
    for shape in (1, 96, 19, 20), (1, 96, 22, 17), (1, 96, 23, 26):
        arrays = {"x": noise(*shape)}
        outputs = sizes.program(shape).run(arrays)
        for name, expected in evaluate(net(ops.input(name="x", shape=shape), "fp32"), arrays).items():
            assert 2e-5 < error(outputs[name], expected) < TOLERANCES[precision], name

    assert sizes.plans == 1
