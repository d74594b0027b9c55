"""The elementwise primitives on whole vectors. LLVM would call libm for each lane of an exp or a log.

Both use range reduction and then a polynomial: exp(10) is 2^14 exp(0.296), and log(10) is 3 ln 2 + log(1.25).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from netc.graph import Rules, ops

if TYPE_CHECKING:
    from netc.backends.tvm.ir.builder import Builder, Expr

arithmetic = Rules()

arithmetic(ops.add)(lambda code, a, b: a + b)
arithmetic(ops.sub)(lambda code, a, b: a - b)
arithmetic(ops.mul)(lambda code, a, b: a * b)
arithmetic(ops.div)(lambda code, a, b: a / b)
arithmetic(ops.maximum)(lambda code, a, b: code.max(b, a))
arithmetic(ops.minimum)(lambda code, a, b: code.min(b, a))
arithmetic(ops.less)(lambda code, a, b: _truth(code, a < b))
arithmetic(ops.equal)(lambda code, a, b: _truth(code, code.equal(a, b)))
arithmetic(ops.where)(lambda code, condition, a, b: code.select(code.equal(condition, 0), b, a))
arithmetic(ops.abs)(lambda code, x: code.math("fabs", x))
arithmetic(ops.floor)(lambda code, x: code.math("floor", x))
arithmetic(ops.sqrt)(lambda code, x: code.math("sqrt", x))
arithmetic(ops.clip)(lambda code, x, low, high: code.min(high, code.max(low, x)))
arithmetic(ops.sigmoid)(lambda code, x: 1.0 / (1.0 + _moderate_exp(code, x * -1.0)))

# ln 2 in two parts, the first so short that its whole multiples are exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH


def _truth(code: Builder, condition: Expr) -> Expr:
    return code.select(condition, code.number(1.0, code.width(condition)), 0.0)


def _polynomial(code: Builder, x: Expr, coefficients: Sequence[float]) -> Expr:
    """Horner's rule, with the constant term first."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = code.fma(x, total, coefficient)
    return total


def _split_exp(code: Builder, x: Expr) -> tuple[Expr, Expr]:
    """A whole n and a small m, such that exp(x) = 2^n (1 + m)."""
    n = code.math("rint", x * math.log2(math.e))
    r = code.fma(n, -_LN2_LOW, code.fma(n, -_LN2_HIGH, x))
    return n, code.let(r * _polynomial(code, r, [1 / math.factorial(k) for k in range(1, 7)]))


def _two_to(code: Builder, n: Expr) -> Expr:
    return code.bits_as((code.cast(n, "int32") + 127) << 23, "float32")


def _moderate_exp(code: Builder, x: Expr, high: float = 87.0) -> Expr:
    """exp of x held within the normal floats, which is all that a saturating activation needs."""
    n, m = _split_exp(code, code.min(high, code.max(-87.0, x)))
    scale = _two_to(code, n)
    return code.fma(m, scale, scale)


@arithmetic(ops.exp)
def exp(code: Builder, x: Expr) -> Expr:
    n, m = _split_exp(code, code.min(89.0, code.max(-104.0, x)))
    half = code.math("floor", n * 0.5)  # Two factors reach both infinity and the subnormals.
    return code.let((m + 1.0) * _two_to(code, half) * _two_to(code, n - half))


def _log1p(code: Builder, x: Expr, terms: int) -> Expr:
    """The series of 2 artanh(x / (2 + x)), for x up to about 1."""
    s = code.let(x / (x + 2.0))
    return code.let(s * _polynomial(code, code.let(s * s), [2 / (2 * k + 1) for k in range(terms)]))


@arithmetic(ops.log)
def log(code: Builder, x: Expr) -> Expr:
    subnormal = x < 2.0**-126
    bits = code.bits_as(code.select(subnormal, x * 2.0**23, x), "int32")
    n = code.let((bits - 0x3F3504F3) >> 23)  # The bits of the root of 1/2: what is left lies around 1.
    fraction = code.bits_as(bits - (n << 23), "float32")
    whole = code.cast(n, "float32") - _truth(code, subnormal) * 23.0
    y = code.fma(whole, math.log(2), _log1p(code, code.let(fraction - 1.0), terms=5))
    y = code.select(
        x > 0.0, y, code.select(code.equal(x, 0), -math.inf, code.number(math.nan, code.width(x)))
    )
    return code.select(code.equal(x, math.inf), x, y)


@arithmetic(ops.power)
def power(code: Builder, x: Expr, *, exponent: float) -> Expr:
    if exponent < 0:
        return 1.0 / power(code, x, exponent=-exponent)
    if exponent * 4 % 1 or exponent > 64:
        y = exp(code, code.let(log(code, x if exponent % 1 else code.math("fabs", x)) * exponent))
        return code.math("copysign", y, x) if exponent % 2 == 1 else y
    # Whole numbers of quarters, such as LRN's 0.75, are products of squares of the fourth root.
    root = code.math("sqrt", x)
    factors = [code.math("sqrt", root), root, x]
    while len(factors) < int(exponent * 4).bit_length():
        factors.append(code.let(factors[-1] * factors[-1]))
    chosen = [factor for bit, factor in enumerate(factors) if int(exponent * 4) >> bit & 1]
    return math.prod(chosen, start=code.number(1.0, code.width(x)))


@arithmetic(ops.fake_quantize)
def fake_quantize(code: Builder, x: Expr, *, scale: float, zero_point: int) -> Expr:
    steps = code.math("rint", x / scale)
    return code.min(255.0 - zero_point, code.max(-float(zero_point), steps)) * scale


@arithmetic(ops.relu)
def relu(code: Builder, x: Expr, *, slope: float = 0.0) -> Expr:
    return (code.max if slope <= 1 else code.min)(x * slope if slope else 0.0, x)


@arithmetic(ops.tanh)
def tanh(code: Builder, x: Expr) -> Expr:
    n, m = _split_exp(code, code.min(20.0, code.max(-20.0, x * 2.0)))
    scale = _two_to(code, n)
    expm1 = code.fma(m, scale, scale - 1.0)
    return expm1 / (expm1 + 2.0)


@arithmetic(ops.softplus)
def softplus(code: Builder, x: Expr) -> Expr:
    return code.max(0.0, x) + _log1p(code, _moderate_exp(code, code.math("fabs", x) * -1.0), terms=7)


@arithmetic(ops.mish)
def mish(code: Builder, x: Expr) -> Expr:
    """tanh(softplus x) = n / (n + 2), where n = e^x (e^x + 2)."""
    e = _moderate_exp(code, x, high=20.0)
    n = code.let(e * (e + 2.0))
    return x * (n / (n + 2.0))
