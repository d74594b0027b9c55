"""Frontends: from a framework's files to the IR."""

import re

from netc.errors import Error, did_you_mean
from netc.frontends import caffe
from netc.frontends.sources import model_source, weights_source
from netc.graph.dim import NamedShapes
from netc.ir import Model, Source

__all__ = ["is_darknet", "model_source", "read", "weights_source"]


def is_darknet(model: Source) -> bool:
    """Whether this is a cfg, which starts with a section. Failing that, its name decides."""
    starts_with_section = re.match(r"(?:\s|[#;].*)*+\[", model.text)
    return bool(starts_with_section) or model.name.lower().removesuffix(".txt").endswith(".cfg")


def read(
    model: Source,
    weights: Source | None = None,
    dialect: str | None = None,
    inputs: NamedShapes | None = None,
) -> Model:
    """A net of either framework, before the passes."""
    if is_darknet(model):
        from netc.frontends import darknet

        return darknet.read(model, weights, dialect, inputs or {})
    if dialect is not None and dialect not in caffe.DIALECTS:
        remedy = did_you_mean(dialect, caffe.DIALECTS) or "Choose bvlc, hed or openvino, or leave it out."
        raise Error(f'Caffe has no dialect "{dialect}"', remedy=remedy)
    return caffe.read(model, weights, dialect)
