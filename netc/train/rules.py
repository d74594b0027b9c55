"""Update rules: how a gradient and its histories give the amount to take from a weight."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import sqrt

from netc.graph import Value, ops

Update = tuple[Value, ...]

# A parameter's own rate, from the solver's and from the L2 norms of its weights and its gradient.
LocalRate = Callable[[Value, Value, Value], Value]


@dataclass(frozen=True)
class Rule:
    """`update(gradient, rate, *histories, **factors)` gives the amount, and then the new histories.

    `factors(t)` are the numbers that it needs for update t, counted from 1.
    """

    update: Callable[..., Update]
    histories: int = 1
    factors: Callable[[int], Mapping[str, float]] = lambda t: {}


def _blend(old: Value, new: Value, kept: float) -> Value:
    return old * kept + new * (1 - kept)


def sgd(momentum: float) -> Rule:
    """Caffe's momentum: the rate is inside the history, so a new rate takes hold slowly."""

    def update(g: Value, rate: Value, h: Value) -> Update:
        h = h * momentum + g * rate
        return h, h

    return Rule(update)


def heavy_ball(momentum: float) -> Rule:
    """Darknet's momentum: the rate multiplies the whole history."""

    def update(g: Value, rate: Value, h: Value) -> Update:
        h = h * momentum + g
        return h * rate, h

    return Rule(update)


def nesterov(momentum: float) -> Rule:
    def update(g: Value, rate: Value, h: Value) -> Update:
        new = h * momentum + g * rate
        return new * (1 + momentum) - h * momentum, new

    return Rule(update)


def adagrad(delta: float) -> Rule:
    def update(g: Value, rate: Value, h: Value) -> Update:
        h = h + g * g
        return g * rate / (ops.sqrt(h) + delta), h

    return Rule(update)


def rmsprop(decay: float, delta: float) -> Rule:
    def update(g: Value, rate: Value, h: Value) -> Update:
        h = _blend(h, g * g, decay)
        return g * rate / (ops.sqrt(h) + delta), h

    return Rule(update)


def adadelta(momentum: float, delta: float) -> Rule:
    def update(g: Value, rate: Value, h: Value, v: Value) -> Update:
        h = _blend(h, g * g, momentum)
        d = g * ops.sqrt((v + delta) / (h + delta))
        return d * rate, h, _blend(v, d * d, momentum)

    return Rule(update, 2)


def adam(beta1: float, beta2: float, delta: float, *, after_correction: bool = False) -> Rule:
    """Caffe adds `delta` to the deviation before it corrects its bias, and Darknet after."""

    def factors(t: int) -> dict[str, float]:
        bias = sqrt(1 - beta2**t)
        return {"correction": bias / (1 - beta1**t), "floor": delta * bias if after_correction else delta}

    def update(g: Value, rate: Value, h: Value, v: Value, *, correction: Value, floor: Value) -> Update:
        h, v = _blend(h, g, beta1), _blend(v, g * g, beta2)
        return h * (rate * correction) / (ops.sqrt(v) + floor), h, v

    return Rule(update, 2, factors)


def lars(trust: float, decay: float) -> LocalRate:
    """Layer-wise adaptive rate scaling: a step is a share of the weights' norm, whatever the gradient's."""
    return lambda rate, w, g: rate * _ratio(w, g, w * trust / (g + w * decay))


def larc(trust: float, clip: bool) -> LocalRate:
    """NVCaffe's form of LARS. With `clip`, the adapted rate is a limit on the solver's, and not a factor."""
    return lambda rate, w, g: (ops.minimum if clip else ops.mul)(rate, _ratio(w, g, w * trust / g))


def _ratio(w: Value, g: Value, ratio: Value) -> Value:
    """1 in place of a ratio of norms of which one is 0."""
    return ops.where((w > 0) * (g > 0), ratio, 1)
