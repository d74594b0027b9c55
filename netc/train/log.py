"""The training log, which is the logger "netc.train"."""

import logging
from contextlib import suppress
from typing import Any


class _Unfailing(logging.LoggerAdapter[logging.Logger]):
    """A line that a handler cannot write is lost, and the run goes on."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        with suppress(Exception):
            self.logger.log(level, msg, *args, stacklevel=2, **kwargs)


log = _Unfailing(logging.getLogger("netc.train"))
