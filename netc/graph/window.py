"""The geometry that convolution and pooling share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from netc.errors import Error


@dataclass(frozen=True)
class Window:
    """A sliding window, with one number per spatial axis. `before` and `after` are padding."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]
    dilation: tuple[int, ...]

    @classmethod
    def of(
        cls,
        kernel: Sequence[int],
        stride: Sequence[int] | int = 1,
        before: Sequence[int] | int = 0,
        after: Sequence[int] | int | None = None,
        dilation: Sequence[int] | int = 1,
    ) -> Window:
        """A single number stands for all axes, and `after` defaults to `before`."""
        fields = kernel, stride, before, before if after is None else after, dilation
        return cls(*((each,) * len(kernel) if isinstance(each, int) else tuple(each) for each in fields))

    @property
    def span(self) -> tuple[int, ...]:
        """The distance from the first cell to the last, inclusive."""
        return tuple(d * (k - 1) + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    @property
    def overhang(self) -> tuple[int, ...]:
        """How much longer a window is than the padding on both sides."""
        return tuple(s - b - a for s, b, a in zip(self.span, self.before, self.after, strict=True))

    def positions(self, sizes: Sequence[int]) -> tuple[int, ...]:
        """How many places the window takes along each axis of a map."""
        if len(sizes) != len(self.kernel):
            raise Error(f"a window of {len(self.kernel)} axes cannot slide over a map of {len(sizes)}")
        if min(self.kernel + self.stride + self.dilation, default=1) < 1:
            raise Error("kernel size, stride and dilation must be at least 1")
        if any(size < least for size, least in zip(sizes, self.overhang, strict=True)):
            raise Error(
                f"a window of {list(self.span)} does not fit a map of {list(sizes)} with its padding",
                remedy="Give the net a larger input.",
            )
        return tuple((n - o) // s + 1 for n, o, s in zip(sizes, self.overhang, self.stride, strict=True))
