"""Loading beside the step.

Threads are enough: the back ends, OpenCV and NumPy all let go of the interpreter while they work.
"""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def prefetch(items: Iterator[T], depth: int = 3) -> Iterator[T]:
    """An endless iterator's items, made up to `depth` ahead by another thread. Its errors arrive in turn."""
    thread = ThreadPoolExecutor(1, "netc-prefetch")
    ahead = deque(thread.submit(next, items) for _ in range(depth - 1))
    while True:
        ahead.append(thread.submit(next, items))
        yield ahead.popleft().result()


def decoders() -> ThreadPoolExecutor:
    """Threads for the work on single pictures. They start on demand, and end when the pool is dropped."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, 16), "netc-decode")
