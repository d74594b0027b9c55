"""Training the nets of Darknet's cfgs."""

from netc.train.darknet.solver import DarknetSolver

__all__ = ["DarknetSolver"]
