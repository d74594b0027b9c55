"""Damaged pictures: a few of them cost no run and no score, and many are an error."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TypeVar

from netc.errors import Error, MissingPackageError, warn

T = TypeVar("T")


class Damage:
    """The pictures that cannot be read, among the `total` of a data set. Up to a tenth are skipped.

    Any thread may `attempt` a picture. The one that uses the pictures must `tell` the user, since the
    others read ahead for steps that may never be taken.
    """

    def __init__(self, total: int | Callable[[], int]) -> None:
        """A `total` that takes long to find may be a function, which is called at the first damage."""
        self._total = total
        self._skipped, self._untold = set[Hashable](), deque[tuple[Error, int]]()
        self._counting = threading.Lock()

    @cached_property
    def total(self) -> int:
        return self._total() if callable(self._total) else self._total

    @property
    def limit(self) -> int:
        return self.total // 10

    @property
    def count(self) -> int:
        return len(self._skipped)

    def attempt(self, key: Hashable, read: Callable[[], T]) -> T | None:
        """What `read` gives, or None if the picture that `key` stands for is to be skipped."""
        if key in self._skipped:
            return None
        try:
            return read()
        except MissingPackageError:
            raise
        except Error as error:
            self.skip(key, error)
            return None

    def tell(self) -> None:
        """Warn of each picture that has been skipped since the last call, with the count so far."""
        while self._untold:
            error, count = self._untold.popleft()
            warn(f"{error.cause}; it is skipped ({count} of {self.total} pictures so far)", error.where)

    def skip(self, key: Hashable, error: Error) -> None:
        """Count a picture as damaged or, past the limit, raise its error."""
        with self._counting:
            if key in self._skipped:
                return
            if self.count >= self.limit:
                limit = f"At most a tenth of a data set is skipped: {self.count} of these {self.total}."
                raise Error(error.cause, error.where, f"{error.remedy} {limit}".strip()) from None
            self._skipped.add(key)
            self._untold.append((error, self.count))
