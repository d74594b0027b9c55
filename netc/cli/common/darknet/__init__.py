"""Darknet's command line, and the training and scoring on its data sets that `train` and `test` share."""

from netc.cli.common.darknet.flags import add_options, configure, logged, refuse_other_flags, translated
from netc.cli.common.darknet.loading import expect, files, is_cfg, load, predictor_keywords
from netc.cli.common.darknet.training import train, train_as_darknet

__all__ = [
    "add_options",
    "configure",
    "expect",
    "files",
    "is_cfg",
    "load",
    "logged",
    "predictor_keywords",
    "refuse_other_flags",
    "train",
    "train_as_darknet",
    "translated",
]
