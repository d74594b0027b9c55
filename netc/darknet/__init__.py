"""darknet.py, as both forks have shipped it over the years. `netc python` imports it as `darknet`."""

from netc.darknet.darknet import *  # noqa: F403
from netc.darknet.darknet import __all__ as __all__
from netc.darknet.darknet import __getattr__ as __getattr__
