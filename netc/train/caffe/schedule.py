"""The learning rate of each update: Caffe's policies, and its forks' warm-ups, stages and plateaus."""

from collections import deque
from collections.abc import Callable
from statistics import fmean

import numpy as np

from netc.frontends.caffe.solverstate import Progress
from netc.proto.schema import SolverParameter


def _stepped(s: SolverParameter, t: np.float64, steps: int) -> float:
    return float(s.base_lr * np.power(s.gamma, steps))


def _staged(s: SolverParameter, t: np.float64, steps: int) -> float:
    return next((rate for rate, end in zip(s.stagelr, s.stageiter, strict=True) if t <= end), s.stagelr[-1])


# The rate at iteration t, after a number of steps down.
POLICIES: dict[str, Callable[[SolverParameter, np.float64, int], float]] = {
    "fixed": lambda s, t, steps: s.base_lr,
    "step": _stepped,
    "multistep": _stepped,
    "exp": lambda s, t, steps: s.base_lr * s.gamma**t,
    "inv": lambda s, t, steps: s.base_lr * (1 + s.gamma * t) ** -s.power,
    "poly": lambda s, t, steps: (s.base_lr - s.min_lr) * np.fmax(1 - t / s.max_iter, 0) ** s.power + s.min_lr,
    "sigmoid": lambda s, t, steps: s.base_lr / (1 + np.exp(-s.gamma * (t - s.stepsize))),
    "plateau": _stepped,
    "multifixed": _staged,
    "exp10": lambda s, t, steps: s.base_lr * 10 ** (-t / s.stepsize),
}


class Schedule:
    """Ask for the `rate` of an iteration. Once it is done, `advance` past it, and `note` its loss."""

    def __init__(self, solver: SolverParameter, progress: Progress) -> None:
        self._solver, self.progress, self._before = solver, progress, progress
        self._losses = deque[float](maxlen=solver.average_loss)

    def rate(self, t: int) -> float:
        s = self._solver
        if t < s.warmup_iter:  # Intel's rises in a line, and NVCaffe's as a parabola.
            rate = s.warmup_start_lr + (s.base_lr - s.warmup_start_lr) * t / s.warmup_iter
        elif t < s.rampup_interval:
            rate = s.rampup_lr + (s.base_lr - s.rampup_lr) * (t / s.rampup_interval) ** 2
        else:
            with np.errstate(all="ignore"):
                rate = float(POLICIES[s.lr_policy](s, np.float64(t), self._at(t).steps))
        return max(rate, s.min_lr) if s.min_lr else rate

    def advance(self, t: int) -> None:
        self._before, self.progress = self.progress, self._at(t)

    def note(self, t: int, loss: float) -> None:
        """A loss comes too late for its own update's rate, but a new low still calls a step off."""
        if self._solver.lr_policy == "plateau":
            self._losses.append(loss)
            if (smoothed := fmean(self._losses)) < self.progress.lowest_loss:
                self.progress = Progress(self._before.steps, smoothed, t)

    def _at(self, t: int) -> Progress:
        """With the steps down that are due by iteration t. As in Caffe, they come one at a time."""
        s, before, steps = self._solver, self.progress, self.progress.steps
        if t < max(s.warmup_iter, s.rampup_interval):
            return before
        match s.lr_policy:
            case "step":
                return before._replace(steps=t // s.stepsize)
            case "multistep" if steps < len(s.stepvalue) and t >= s.stepvalue[steps]:
                return before._replace(steps=steps + 1)
            case "plateau" if (
                steps < len(s.plateau_winsize) and t >= before.last_event + s.plateau_winsize[steps]
            ):
                return before._replace(steps=steps + 1, last_event=t)
        return before
