"""The layers of Caffe and of its forks, a family to a file."""

from netc.layers.caffe import (  # noqa: F401  (importing a layer registers it)
    activations,
    arithmetic,
    convolution,
    faces,
    linear,
    losses,
    multibox,
    normalization,
    pooling,
    recurrent,
    regions,
    resizing,
    selection,
    shaping,
    sources,
    ssd,
    unit_length,
)
