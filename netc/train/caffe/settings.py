"""What a solver.prototxt says: its nets, its update rule, its rate and its snapshots."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from math import isfinite
from pathlib import Path

from netc import frontends
from netc.errors import Error, Errors, did_you_mean
from netc.files import AnyPath, Contents
from netc.frontends import caffe
from netc.ir import Model
from netc.layers import Lowered
from netc.net import prepared
from netc.proto.schema import TEST, TRAIN, NetState, SolverParameter
from netc.train import rules
from netc.train.caffe.schedule import POLICIES
from netc.train.caffe.scoring import AP_VERSIONS
from netc.train.caffe.snapshots import CaffeSnapshots
from netc.train.optimizer import Optimizer

_RULES: dict[str, Callable[[SolverParameter], rules.Rule]] = {
    "SGD": lambda s: rules.sgd(s.momentum),
    "Nesterov": lambda s: rules.nesterov(s.momentum),
    "AdaGrad": lambda s: rules.adagrad(s.delta),
    "RMSProp": lambda s: rules.rmsprop(s.rms_decay, s.delta),
    "AdaDelta": lambda s: rules.adadelta(s.momentum, s.delta),
    "Adam": lambda s: rules.adam(s.momentum, s.momentum2, s.delta),
}

_TRAINING_NETS = "net", "net_param", "train_net", "train_net_param"
_CHOICES: dict[str, Collection[str]] = {
    "type": _RULES,
    "lr_policy": POLICIES,
    "regularization_type": ("L1", "L2"),
    "momentum_policy": ("fixed",),
    "larc_policy": ("scale", "clip"),
    "eval_type": ("classification", "detection"),
    "ap_version": AP_VERSIONS,
}
_UNSUPPORTED = {
    "debug_info": ("logs no sizes of blobs and gradients", "Remove it. No weight changes."),
    "snapshot_diff": ("writes no gradients into snapshots", "Remove it. No weight changes."),
    "larc_turbo": ("does not correct LARC's rates by the momentum", "Remove it, to train with plain LARC."),
    "sparsity_target": ("prunes no weights", "Remove it. Under sparse_mode, weights that are 0 stay so."),
}


class Settings:
    """A checked solver definition."""

    def __init__(self, path: AnyPath | Contents, dialect: str | None = None) -> None:
        self.proto, self.origin = caffe.read_solver(path)
        s, self._dialect = self.proto, dialect
        s.type = {name.lower(): name for name in _RULES}.get(s.type.lower(), s.type)
        # Early versions of Caffe take a test_iter in a solver that never tests.
        if not (s.test_interval or self._given(("net", "net_param", "test_net", "test_net_param"))):
            s.ClearField("test_iter")
        if faults := [Error(cause, self.origin.of(field), *more) for field, cause, *more in self._faults()]:
            raise Errors(faults)

    def optimizer(self, net: Lowered) -> Optimizer:
        s, local_rate = self.proto, None
        if s.larc:
            local_rate = rules.larc((1 - s.momentum) * s.larc_eta, clip=s.larc_policy == "clip")
        elif s.local_lr_auto:
            local_rate = rules.lars(s.local_gw_ratio, s.weight_decay)
        filters = {x.parameters[0] for x in net.layers if x.proto.type == "Convolution" and s.sparse_mode}
        return Optimizer(
            net.parameters,
            _RULES[s.type](s),
            s.weight_decay,
            l1=s.regularization_type == "L1",
            clip=s.clip_gradients if s.clip_gradients >= 0 else None,
            divisor=s.iter_size,
            local_rate=local_rate,
            pruned={i for i, parameter in enumerate(net.parameters) if parameter in filters},
        )

    def snapshots(self, origin: str | None) -> CaffeSnapshots:
        """With no prefix, or with a folder for one, snapshots take the name of the solver's file."""
        prefix, file = self.proto.snapshot_prefix, Path(self.origin.where.file)
        if not prefix or os.path.isdir(prefix):  # noqa: PTH112  (it never raises)
            prefix = str(Path(prefix or file.parent, file.stem))
        return CaffeSnapshots(prefix, where=self.origin.of("snapshot_prefix"), origin=origin)

    def training_net(self, stages: Sequence[str], level: int | None) -> Model:
        (field,) = self._given(_TRAINING_NETS)
        asked = NetState(stage=stages, level=level)
        return self._net(field, None, NetState(phase=TRAIN), self.proto.train_state, asked)

    def test_nets(self) -> dict[int, Model]:
        """By their numbers. One whose `test_iter` is 0 never runs, so it is left out, with its data."""
        s = self.proto
        sources: list[tuple[str, int | None]] = [("test_net_param", i) for i in range(len(s.test_net_param))]
        sources += [("test_net", i) for i in range(len(s.test_net))]
        sources += [(field, None) for field in self._given(("net", "net_param"))] * (
            len(s.test_iter) - len(sources)
        )
        states = s.test_state or [NetState()] * len(sources)
        running = (number for number, count in enumerate(s.test_iter) if count > 0)
        return {i: self._net(*sources[i], NetState(phase=TEST), states[i]) for i in running}

    def _net(self, field: str, index: int | None, state: NetState, *more: NetState) -> Model:
        """The net in a field, in `state` with the net's own and `more` merged in."""
        value = getattr(self.proto, field) if index is None else getattr(self.proto, field)[index]
        if not isinstance(value, str):
            model = caffe.as_model(value, self.origin.parts[field][index or 0], self._dialect)
        elif os.path.exists(value):  # noqa: PTH110  (it never raises)
            model = frontends.read(frontends.model_source(value), dialect=self._dialect)
        else:
            where = self.origin.of(f"{field}.{index}" if index else field)
            remedy = f"Paths start from the working directory, {Path.cwd()}."
            raise Error(f'the {field} "{value}" does not exist', where, remedy)
        for each in model.proto.state, *more:
            state.MergeFrom(each)
        return prepared(model, state)

    def _given(self, fields: Collection[str]) -> list[str]:
        return [field.name for field, _ in self.proto.ListFields() if field.name in fields]

    def _faults(self) -> list[tuple[str, ...]]:
        """A field, a cause and perhaps a remedy, for all that Caffe would refuse or turn into nonsense."""
        s, faults = self.proto, list[tuple[str, ...]]()
        for field, known in _CHOICES.items():
            if (word := getattr(s, field)) not in known:
                remedy = did_you_mean(word, known) or f"Choose one of {', '.join(known)}."
                faults.append(
                    (field, f'there is no {field} "{word}"' if word else f"{field} is missing", remedy)
                )

        rates = "base_lr", "min_lr", "warmup_start_lr", "rampup_lr", "larc_eta", "local_gw_ratio"
        least = dict.fromkeys((*rates, "max_iter", "display", "snapshot", "test_interval", "delta"), 0)
        least |= {"iter_size": 1, "average_loss": 1, "test_interval": int(max(s.test_iter, default=0) > 0)}
        least |= {"stepsize": 1} if s.lr_policy in ("step", "exp10") else {}
        for field, bound in least.items():
            if not bound <= (value := getattr(s, field)) or not isfinite(value):
                faults.append((field, f"{field} is {value:g}, but must be {bound} or more"))
        for field, (lack, remedy) in _UNSUPPORTED.items():
            if getattr(s, field):
                faults.append((field, f"{field} is set, but netc {lack}", remedy))

        if s.lr_policy == "multifixed" and not len(s.stagelr) == len(s.stageiter) > 0:
            cause = f"there are {len(s.stagelr)} stagelr for {len(s.stageiter)} stageiter"
            faults.append(("lr_policy", cause, "Give a rate for each stage, and its last iteration."))
        for one, other in ("warmup_iter", "rampup_interval"), ("larc", "local_lr_auto"):
            if getattr(s, one) and getattr(s, other):
                faults.append((other, f"{one} and {other} are two forks' ways to the same end", "Keep one."))
        for field in "larc", "local_lr_auto":
            if getattr(s, field) and s.type != "SGD":
                faults.append((field, f"{field} is for SGD, and not for {s.type}", "Remove it."))

        for field in {"RMSProp": ["rms_decay"], "Adam": ["momentum", "momentum2"]}.get(s.type, []):
            if not 0 <= getattr(s, field) < 1:
                faults.append((field, f"{field} must be at least 0 and less than 1"))
        if s.momentum and s.type in ("AdaGrad", "RMSProp"):
            faults.append(("momentum", f"{s.type} has no momentum", "Remove it."))

        if len(nets := self._given(_TRAINING_NETS)) != 1:
            cause = f"this solver names {' and '.join(nets) or 'no net to train'}"
            faults.append((nets[-1] if nets else "", cause, f"Give one of {', '.join(_TRAINING_NETS)}."))
        named, iters = len(s.test_net) + len(s.test_net_param), len(s.test_iter)
        if iters < named or (iters > named and not self._given(("net", "net_param"))):
            faults.append(
                ("test_iter", f"there are {iters} test_iter for {named} test net(s)", "Give one each.")
            )
        if len(s.test_state) not in (0, iters):
            cause = f"there are {len(s.test_state)} test_state for {iters} test net(s)"
            faults.append(("test_state", cause, "Give one each, or none."))
        return faults
