"""A replay gives what plain ints would have given, or declines."""

import math

import numpy as np
import pytest

from netc.graph.family import Family
from netc.graph.trace import derived, nominal, resolved

USES = {
    "arithmetic": (lambda h, w: (3 - h * w) // 2 % (w + True) - abs(-h), 144),
    "derived": (lambda h, w: derived(max, h, w) + divmod(h, 4)[1], 144),
    "product": (lambda h, w: math.prod((h, w)) + sum((h, w)), 144),
    "comparison": (lambda h, w: h if h > w else w + 1, 66),
    "maximum": (lambda h, w: max(h, 4), 108),
    "truth": (lambda h, w: w if h % 2 else 0, 72),
    "range": (lambda h, w: len(range(h)) + w, 12),
    "repetition": (lambda h, w: len([0] * h + w * [1]), 1),
    "quotient": (lambda h, w: 1 / h + 0.5 * w, 1),
    "root": (lambda h, w: math.sqrt(h), 12),
    "set": (lambda h, w: h in {1, 2}, 12),
    "text": (lambda h, w: f"{h} {[w]}", 1),
    "array": (lambda h, w: np.array([h, 2]).sum() + np.zeros(w).size, 1),
    "ufunc": (lambda h, w: (np.ones(1, np.float32) * h).tobytes(), 12),
}


def traced(family, shape):
    return family.lower(lambda shapes: shapes["x"], {"x": shape})


@pytest.mark.parametrize("name", USES)
def test_no_use_of_a_size_goes_unnoticed(name):
    use, served = USES[name]
    h, w = traced(Family({"x": ("H", "W")}), (7, 5))
    result, trace = use(h, w), h.trace.so_far()

    replays = {(a, b): trace.replay({"x": (a, b)}) for a in range(1, 13) for b in range(1, 13)}
    results = {shape: resolved(result, numbers) for shape, numbers in replays.items() if numbers}

    assert results == {shape: use(*shape) for shape in results}
    assert len(results) == served


def test_an_axis_varies_once_it_has_been_seen_to_and_its_nominal_size_is_the_first():
    family = Family()
    assert [type(n) for n in traced(family, (3, 20, 30))] == [int, int, int]
    traced(family, (3, 20, 31))

    channels, height, width = traced(family, (3, 20, 30))

    assert (type(channels), type(height)) == (int, int)
    assert width.trace.replay({"x": (3, 20, 9)})
    assert not width.trace.replay({"x": (3, 21, 9)})
    assert nominal(traced(family, (3, 20, 44))[2] // 2) == 15
