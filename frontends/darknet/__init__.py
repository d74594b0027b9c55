"""Darknet's files: a cfg and its weights become the Caffe layers that mean the same."""

from netc.frontends.darknet import activations, heads, joins, ported, recurrent, resampling, weighted  # noqa: F401
from netc.frontends.darknet.builder import translates
from netc.frontends.darknet.network import DIALECTS, Network, dialect_of, load, read

__all__ = ["DIALECTS", "Network", "dialect_of", "load", "read", "translates"]
