"""`ema_alpha`: the exponential moving average of the convolutions' weights, as in network.c."""

from collections.abc import Callable, Sequence

from netc.frontends.darknet.weights import Form, Slot
from netc.graph import Array
from netc.layers.parameters import Blobs

_UPDATES_TO_SETTLE = 1000  # For batch norm's statistics, which are not averaged.


class MovingAverage:
    """It begins halfway through a run, and takes the place of the weights shortly before the end."""

    def __init__(self, slots: Sequence[Slot], alpha: float, max_batches: int) -> None:
        self._alpha, self._first, self._last = alpha, max_batches // 2, max_batches - _UPDATES_TO_SETTLE
        self._slots = [
            slot
            for slot in slots
            if alpha and slot.section.kind == "convolutional" and slot.form in (Form.SAME, Form.FLIPPED)
        ]
        self.arrays: list[Array] = []  # Empty until it begins.

    def has_begun(self, t: int) -> bool:
        return bool(self._slots) and t >= self._first

    def start_from(self, blobs: Blobs) -> None:
        self.arrays = [blobs[slot.layer][slot.index].copy() for slot in self._slots]

    def follow(self, t: int, blobs: Callable[[], Blobs]) -> None:
        """Take in the weights after update `t`. A GPU hands them over only if `blobs` is called."""
        if not self.has_begun(t) or t > max(self._first, self._last):
            return
        current = blobs()
        if not self.arrays:
            self.start_from(current)
        for slot, average in zip(self._slots, self.arrays, strict=True):
            weights = current[slot.layer][slot.index]
            if t == self._last:
                weights[...] = average
            else:
                average += (weights - average) * (1 - self._alpha)

    def within(self, blobs: Blobs) -> Blobs:
        """The blobs, with the averages in place of those that have one."""
        merged = {layer: list(arrays) for layer, arrays in blobs.items()}
        for slot, average in zip(self._slots, self.arrays, strict=True):
            merged[slot.layer][slot.index] = average
        return merged
