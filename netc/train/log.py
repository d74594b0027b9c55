"""The training log, which is the logger "netc.train"."""

import logging
from contextlib import suppress
from typing import Any

# A line as Caffe's starts, for the tools that parse its log.
GLOG = logging.Formatter(
    "{levelname:.1}{asctime}.{msecs:03.0f}000 {process:5} {filename}:{lineno}] {message}",
    "%m%d %H:%M:%S",
    "{",
)


class _Unfailing(logging.LoggerAdapter[logging.Logger]):
    """A line that a handler cannot write is lost, and the run goes on."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        with suppress(Exception):
            self.logger.log(level, msg, *args, stacklevel=2, **kwargs)


log = _Unfailing(logging.getLogger("netc.train"))
