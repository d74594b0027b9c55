"""Sinkhorn's scaling of a layer's weights, to a mean magnitude of 1 in each filter and each channel.

A net may hold a channel at a thousand times the size of the others, with weights a thousand times as small.
That costs a plain sum of floats nothing. A kernel that rounds a whole row at one scale would lose the other
channels, and so it first multiplies each by the size of its weights.
"""

import numpy as np

from netc.backends.tvm.ir.tensor import Tensor, view
from netc.graph import Array
from netc.graph.integers import ceil_div

SINKHORN_ROUNDS = 3
TINY = 1e-35


def mean_sizes(w: Tensor) -> Array | None:
    """[filter, channel] for weights of [filter, channel, *kernel], if those are known before any run."""
    if w.storage.array is None or not w.storage.constant:
        return None
    array = view(w.storage.array, w.offset, w.shape, w.strides)
    mean = np.full(array[0, 0].size, 1 / array[0, 0].size, np.float32)
    blocks = np.array_split(array, min(len(array), ceil_div(array.size, 100_000)))  # Each stays in the cache.
    sizes = [np.dot(abs(block).reshape(-1, len(mean)), mean) for block in blocks]
    return np.concatenate(sizes).reshape(w.shape[:2])


def sinkhorn(sizes: Array) -> tuple[Array, Array]:
    """The scales of the filters and of the channels, whose outer product is most like `sizes`."""
    channels = np.ones(sizes.shape[1], np.float32)
    with np.errstate(all="ignore"):
        for _ in range(SINKHORN_ROUNDS):
            filters = sizes @ inverse(channels) / len(channels)
            channels = inverse(filters) @ sizes / len(filters)
    return filters, channels


def inverse(scales: Array) -> Array:
    """0 for a dead filter or channel."""
    inverses: Array = np.divide(1, scales, out=np.zeros_like(scales), where=abs(scales) > TINY)
    return inverses
