"""Caffe's `train` and `test`."""

from netc.train.caffe.fed import OBJECTIVE
from netc.train.caffe.scoring import Scorer, describe
from netc.train.caffe.solver import CaffeSolver

__all__ = ["OBJECTIVE", "CaffeSolver", "Scorer", "describe"]
