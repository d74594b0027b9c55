"""Caffe's `train` and `test`."""

from netc.train.caffe.scoring import Scorer, describe
from netc.train.caffe.solver import CaffeSolver

__all__ = ["CaffeSolver", "Scorer", "describe"]
