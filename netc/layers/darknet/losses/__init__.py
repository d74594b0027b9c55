"""The losses of Darknet's heads.

Darknet does not differentiate the cost that it reports. Each head writes a delta, the direction in which
its output should move, and that is what passes back.
"""

from netc.layers.darknet.losses import costs, detection, region, yolo  # noqa: F401
