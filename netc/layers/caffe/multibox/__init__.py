"""The layers that train and score an SSD, as weiliu89's fork has them."""

from netc.layers.caffe.multibox import evaluation, loss  # noqa: F401  (importing a layer registers it)
