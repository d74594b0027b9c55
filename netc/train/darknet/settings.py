"""What a cfg says about training: the update rule, the rate, and the input's size at each update."""

import math
from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np

from netc.data.darknet.loader import positive, random_factor
from netc.errors import Error, refuse
from netc.frontends.darknet import Network
from netc.frontends.darknet.cfg import Section
from netc.frontends.darknet.weighted import is_cross_normalized
from netc.pictures import Size
from netc.train import rules

_POLICIES = "constant", "step", "steps", "exp", "poly", "random", "sigmoid"
_HEADS = "yolo", "Gaussian_yolo", "region", "detection"

# Keys that change what Darknet learns, and that netc does not follow.
_UNFOLLOWED = {
    "net": "adversarial_lr attention badlabels_rejection_percentage contrastive dynamic_minibatch"
    " equidistant_point loss_scale num_sigmas_reject_badlabels track try_fix_nan unsupervised"
    " weights_reject_freq",
    "conv_lstm": "time_normalizer",
    "convolutional": "assisted_excitation grad_centr reverse rotate stretch stretch_sway sway",
    "cost": "noobj onlyforward ratio thresh",
    "detection": "random",
}
_UNFOLLOWED_ANYWHERE = "clip smooth truth"
_IDLE_AT_ONE = "loss_scale", "noobj", "time_normalizer"


class Settings:
    """Updates are counted from 1. `batch` is the number of pictures in one, over all its subdivisions."""

    def __init__(self, network: Network, batch: int, seed: int) -> None:
        self.options = options = network.options
        self.pjreddie, self.batch, self._seed = network.model.dialect != "alexeyab", batch, seed
        self.head = next((each for each in reversed(network.sections) if each.kind in _HEADS), None)
        self.max_batches = options.integer("max_batches", 0, least=0)
        self.learning_rate, self.decay = options.real("learning_rate", 0.001), options.real("decay", 0.0001)
        self.momentum, self.adam = options.real("momentum", 0.9), options.flag("adam")
        self.burn_in, self._power = options.integer("burn_in", 0), options.real("power", 4)
        self._factor = self._policy()
        self.rule = self._adam() if self.adam else rules.heavy_ball(self.momentum)

        self._size = options.integer("height", 0), options.integer("width", 0)
        resizer = self.head or options
        self.resizing = resizer.real("random", 0) if resizer.kind != "detection" else 0
        if self.resizing and not (self.pjreddie or 1 / 16 <= self.resizing <= 16):
            raise resizer.error(f"the input cannot be resized by a factor of {self.resizing:g}", "random")
        self._resize_step = options.count("resize_step", 32)

        self.ema_alpha = options.real("ema_alpha", 0)
        if not 0 <= self.ema_alpha < 1:
            raise options.error(
                f"ema_alpha is {self.ema_alpha:g}, but must be from 0 to below 1", "ema_alpha"
            )
        stops = (each.integer("stopbackward", 0) for each in network.sections)
        self._stops = {i: count for i, count in enumerate(stops) if count > 1 and not self.pjreddie}
        refuse(fault for section in (options, *network.sections) for fault in self._unfollowed(section))

    def _unfollowed(self, section: Section) -> Iterator[Error]:
        keys = f"{_UNFOLLOWED.get(section.kind, '')} {_UNFOLLOWED_ANYWHERE}".split()
        # A head that only runs forward also reports no loss.
        keys += ["onlyforward"] if section.kind in _HEADS else []
        busy = [key for key in keys if section.real(key, idle := key in _IDLE_AT_ONE) != idle]
        subdivisions = self.options.count("subdivisions")
        if 0 < section.integer("sequential_subdivisions", 0) < subdivisions:
            busy.append("sequential_subdivisions")
        if "seq_scales" in section and set(section.reals("seq_scales")) != {1}:
            busy.append("seq_scales")
        if section.kind != "convolutional" and is_cross_normalized(section) and not self.pjreddie:
            cause = "batch_normalize=2 asks for CmBN, which netc has only for [convolutional]"
            yield section.error(cause, "batch_normalize", "For plain batch norm, write batch_normalize=1.")
        for key in busy:
            cause = f"{key} changes what Darknet learns, and netc cannot train with it"
            yield section.error(cause, key, "To train without it, remove the line.")
        if section.kind in ("contrastive", "iseg"):
            remedy = "To train the rest of the net, remove the section."
            yield section.error(f"netc has no loss for [{section.kind}]", remedy=remedy)

    def stop(self, t: int) -> int:
        """The last section that a `stopbackward` above 1 denies a gradient in update `t`, or -1."""
        return max((i for i, count in self._stops.items() if t <= count), default=-1)

    def wait(self, section: Section) -> int:
        """The last update that leaves a section's weights alone."""
        return max(section.integer("dont_update", 0), section.integer("burnin_update", 0) * self.burn_in - 1)

    def _adam(self) -> rules.Rule:
        betas = {"B1": self.options.real("B1", 0.9), "B2": self.options.real("B2", 0.999)}
        for key, beta in betas.items():
            if not 0 <= beta < 1:
                raise self.options.error(f"{key} is {beta:g}, but must be from 0 to below 1", key)
        # Darknet's Adam sees the sum of a batch's gradients, and the optimizer their mean.
        floor = positive(self.options, "eps", 1e-7 if self.pjreddie else 1e-6) / self.batch
        return rules.adam(betas["B1"], betas["B2"], floor, after_correction=True)

    def rate(self, t: int) -> float:
        try:
            factor = (t / self.burn_in) ** self._power if t < self.burn_in else self._factor(t)
        except (OverflowError, ZeroDivisionError):
            raise self.options.error(f"the learning rate of update {t} is infinite", "policy") from None
        return self.learning_rate * factor

    def _policy(self) -> Callable[[int], float]:
        options = self.options
        names = _POLICIES if self.pjreddie else (*_POLICIES, "sgdr")
        step, gamma = options.integer("step", 1), options.real("gamma", 1)
        match options.choice("policy", names, "constant", otherwise="constant"):
            case "step":
                step, scale = options.count("step"), options.real("scale", 1)
                return lambda t: scale ** (t // step)
            case "steps":
                steps, scales = options.integers("steps"), options.reals("scales")
                if not steps or len(scales) < len(steps):
                    cause = f"policy=steps has {len(steps)} steps and {len(scales)} scales"
                    raise options.error(
                        cause, "scales" if steps else "policy", "Give steps, and a scale for each."
                    )
                stages = list(zip(steps, scales, strict=False))
                return lambda t: math.prod(scale for _, scale in takewhile(lambda x: x[0] <= t, stages))
            case "exp":
                return lambda t: gamma**t
            case "poly":
                end = options.count("max_batches", 0)
                return lambda t: math.pow(max(1 - t / end, 0), self._power)
            case "random":
                return lambda t: math.pow(np.random.default_rng([self._seed, t]).random(), self._power)
            case "sigmoid":
                return lambda t: (1 - math.tanh(gamma * (t - step) / 2)) / 2
            case "sgdr":
                return self._sgdr()
        return lambda t: 1

    def _sgdr(self) -> Callable[[int], float]:
        first, growth = self.options.count("sgdr_cycle", self.max_batches), self.options.count("sgdr_mult", 2)
        least = self.options.real("learning_rate_min", 1e-5) / positive(self.options, "learning_rate", 0.001)

        def factor(t: int) -> float:
            t, cycle = (t - 1) % first + 1 if growth == 1 else t, first
            while t > cycle:
                t, cycle = t - cycle, cycle * growth
            return least + (1 - least) * (1 + math.cos(math.pi * t / cycle)) / 2

        return factor

    def size(self, done: int, start: int = 0) -> Size:
        """The input's size after `done` updates, in a run that began after `start`. All ranks agree on it."""
        if not self.resizing:
            return self._size
        period = 10 if self.head else 40
        since = done - (done - start) % period
        rng, left = np.random.default_rng([self._seed, since, 1]), self.max_batches - since
        if self.pjreddie:
            steps = rng.integers(4, 15) if not self.head else 19 if left < 200 else rng.integers(10, 20)
            return 32 * int(steps), 32 * int(steps)

        # The largest size comes first, to show that it fits in memory, and last, to settle batch norm.
        most = 1.4 if self.resizing == 1 else self.resizing
        factor, step = most if since == start or left < 100 else random_factor(most, rng), self._resize_step
        height, width = (int(factor * side / step + 1.5) * step for side in self._size)
        return (
            self._size
            if factor < 1 and (height > self._size[0] or width > self._size[1])
            else (height, width)
        )
