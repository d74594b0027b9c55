"""darknet.py, as both forks have shipped it over the years. `netc python` imports it as `darknet`."""

import sys

from netc.darknet import _own
from netc.darknet.darknet import *  # noqa: F403
from netc.darknet.darknet import __all__ as __all__
from netc.darknet.darknet import __getattr__ as __getattr__

if "darknet" in sys.modules:  # It is being imported under that name.
    _own.adopt(sys.modules[__name__])
