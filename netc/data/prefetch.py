"""Loading beside the step.

Threads are enough: the back ends, OpenCV and NumPy all let go of the interpreter while they work.
"""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")


class Prefetch(Iterator[T]):
    """An iterator's items, made up to `depth` ahead by another thread. Its errors arrive in turn."""

    def __init__(self, items: Iterator[T], depth: int = 3) -> None:
        self._items, self._depth = items, depth
        self._thread, self._ahead = ThreadPoolExecutor(1, "netc-prefetch"), deque[Future[T]]()

    def __next__(self) -> T:
        while len(self._ahead) < self._depth:
            self._ahead.append(self._thread.submit(next, self._items))
        return self._ahead.popleft().result()

    def pause(self) -> None:
        """Finish the item in hand, and begin no other until one is asked for. None is lost."""
        while self._ahead and self._ahead[-1].cancel():
            self._ahead.pop()
        wait(self._ahead)


def decoders() -> ThreadPoolExecutor:
    """Threads for the work on single pictures. They start on demand, and end when the pool is dropped."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, 16), "netc-decode")
