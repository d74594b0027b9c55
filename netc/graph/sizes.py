"""Run-time sizes in a normal form, so that equal sizes compare equal and take few nodes.

Five strided convolutions leave a formula of twenty steps, which is (H + 31) // 32 here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import cast

from netc.graph.dim import Dim, formulas


@dataclass(frozen=True)
class Quotient:
    """A floor division that goes no further. Over a positive number, the dividend is never negative."""

    dividend: Polynomial
    divisor: Polynomial

    def __str__(self) -> str:
        return f"floor(({self.dividend})/({self.divisor}))"


Factor = str | Quotient
Term = tuple[tuple[Factor, ...], int]


@dataclass(frozen=True)
class Polynomial:
    """A sum of terms, each some factors and a whole coefficient. A string is a symbol."""

    terms: tuple[Term, ...]

    @classmethod
    def of(cls, terms: Iterable[Term]) -> Polynomial:
        total: Counter[tuple[Factor, ...]] = Counter()
        for factors, coefficient in terms:
            total[tuple(sorted(factors, key=str))] += coefficient
        kept = (term for term in total.items() if term[1])
        return cls(tuple(sorted(kept, key=lambda term: (not term[0], [*map(str, term[0])]))))

    @property
    def number(self) -> int | None:
        """Its value, if that depends on no symbol."""
        return None if any(factors for factors, _ in self.terms) else sum(c for _, c in self.terms)

    @property
    def symbols(self) -> set[str]:
        factors = (factor for factors, _ in self.terms for factor in factors)
        named = ({f} if isinstance(f, str) else f.dividend.symbols | f.divisor.symbols for f in factors)
        return set().union(*named)

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial.of(self.terms + other.terms)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other * _number(-1)

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial.of((f + g, c * d) for f, c in self.terms for g, d in other.terms)

    def __floordiv__(self, other: Polynomial) -> Polynomial:
        match other.terms:
            case [((), divisor)] if divisor > 0:
                whole = Polynomial.of((factors, c // divisor) for factors, c in self.terms)
                return whole + _remainder_over(self - whole * other, divisor)
            case [(common, divisor)] if all(Counter(common) <= Counter(f) for f, _ in self.terms):
                if divisor > 0:
                    rest = (((*(Counter(f) - Counter(common)).elements(),), c) for f, c in self.terms)
                    return Polynomial.of(rest) // _number(divisor)
        return _factor(Quotient(self, other))

    def __str__(self) -> str:
        products = ([c] * (c != 1 or not factors) + list(factors) for factors, c in self.terms)
        return " + ".join("*".join(map(str, product)) for product in products).replace("+ -", "- ") or "0"


def _number(number: int) -> Polynomial:
    return Polynomial((((), number),) if number else ())


def _factor(factor: Factor) -> Polynomial:
    return Polynomial((((factor,), 1),))


def _remainder_over(rest: Polynomial, divisor: int) -> Polynomial:
    """rest // divisor, where each coefficient is from 0 to divisor - 1."""
    match rest.terms:
        case [] | [((), _)]:
            return _number(0)
        case [((Quotient() as inner,), 1), *others] if (inner.divisor.number or 0) > 0:
            whole = inner.dividend + Polynomial.of(others) * inner.divisor
            return whole // (inner.divisor * _number(divisor))
    return _factor(Quotient(rest, _number(divisor)))


class Sizes:
    """Gives the normal form of a size, and remembers it: formulas share their beginnings."""

    def __init__(self) -> None:
        # By identity, since a Dim hashes as its example. Holding the Dim keeps its id from reuse.
        self._known: dict[int, tuple[Dim, Polynomial]] = {}

    def __call__(self, size: int) -> Polynomial:
        if not isinstance(size, Dim):
            return _number(int(size))
        for dim in formulas(size, self._known):
            self._known[id(dim)] = dim, self._work_out(dim)
        return self._known[id(size)][1]

    def _work_out(self, dim: Dim) -> Polynomial:
        if dim.formula is None:
            return _factor(dim.name)
        arithmetic, a, b = dim.formula
        return cast(Callable[..., Polynomial], arithmetic)(self(a), self(b))
