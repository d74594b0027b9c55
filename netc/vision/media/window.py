"""A window that shows pictures, through OpenCV."""

import os
import sys
from contextlib import suppress
from typing import Self

from netc.errors import Error, require, warn
from netc.graph import Array

_QUITTING_KEYS = ord("q"), 27  # Escape.


class Window:
    """It must be used from the main thread, as macOS asks."""

    def __init__(self, title: str, fullscreen: bool = False) -> None:
        self._cv2 = cv2 = require("cv2")
        self._title, self._seen = title, False
        # Without a display, Qt aborts the process.
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & {*os.environ}:
            raise Error("there is no display for a window")
        try:
            cv2.namedWindow(title, cv2.WINDOW_NORMAL if fullscreen else cv2.WINDOW_AUTOSIZE)
        except cv2.error:
            remedy = "Uninstall opencv-python-headless, and then: pip install opencv-python."
            raise Error("this build of OpenCV cannot open a window", remedy=remedy) from None
        if fullscreen:
            cv2.setWindowProperty(title, cv2.WND_PROP_FULLSCREEN, cv2.WINDOW_FULLSCREEN)

    @classmethod
    def if_possible(cls, title: str, fullscreen: bool = False) -> Self | None:
        """For a job that shows a window unasked, and is of use without one."""
        try:
            return cls(title, fullscreen)
        except Error as error:
            warn(f"{error.cause}, so nothing is shown", remedy=error.remedy)
            return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(self._cv2.error):  # The user may have closed it.
            self._cv2.destroyWindow(self._title)

    def show(self, picture: Array, wait: bool = False) -> bool:
        """Whether to go on: Q, Escape and closing the window say no. With `wait`, it takes a key to."""
        cv2 = self._cv2
        cv2.imshow(self._title, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
        while (key := cv2.waitKey(50 if wait else 1)) < 0:  # Short waits let Ctrl-C through.
            if self._is_closed():
                return False
            if not wait:
                break
        return key & 0xFF not in _QUITTING_KEYS

    def _is_closed(self) -> bool:
        """Some toolkits never say that a window is visible, so only one that was can be closed."""
        visible = False
        with suppress(self._cv2.error):
            visible = self._cv2.getWindowProperty(self._title, self._cv2.WND_PROP_VISIBLE) > 0
        self._seen |= visible
        return self._seen and not visible
