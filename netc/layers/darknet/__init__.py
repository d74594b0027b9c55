"""The layers that only Darknet has."""

from netc.layers.darknet import (  # noqa: F401
    activations,
    augmentation,
    batch_norm,
    heads,
    losses,
    maps,
    recurrent,
    trees,
    weighted,
)
