"""FilterNet: the layers that belong to a phase, a level and some stages."""

from collections.abc import Iterable

from netc.errors import Error
from netc.ir import Model, Origin
from netc.proto.schema import LayerParameter, NetState, NetStateRule, Phase


def net_state(model: Model, phase: str = "test", stages: Iterable[str] = (), level: int = 0) -> NetState:
    """The state of a net loaded directly: the phase and level replace the file's, and stages add up."""
    if phase.upper() not in Phase.keys():  # noqa: SIM118  (an enum wrapper is not a dict)
        raise Error(f'there is no phase called "{phase}"', remedy="Choose train or test.")
    try:
        return NetState(phase=phase.upper(), level=level, stage=[*model.proto.state.stage, *stages])
    except (TypeError, ValueError):
        raise Error("the level must be a whole number of 32 bits, and stages must be text") from None


def filter_net(model: Model, state: NetState) -> Model:
    filtered = model.with_layers(layer for layer in model.layers if _stays(*layer, state))
    filtered.proto.state.CopyFrom(state)
    return filtered


def _stays(layer: LayerParameter, origin: Origin, state: NetState) -> bool:
    if layer.include and layer.exclude:
        cause = f'layer "{layer.name}" has both include and exclude rules'
        raise Error(cause, origin.of("exclude"), "Use one kind: an include rule can have a not_stage.")
    if layer.include:
        return any(_holds(rule, state) for rule in layer.include)
    return not any(_holds(rule, state) for rule in layer.exclude)


def _holds(rule: NetStateRule, state: NetState) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or rule.min_level <= state.level)
        and (not rule.HasField("max_level") or rule.max_level >= state.level)
        and set(rule.stage).issubset(state.stage)
        and set(rule.not_stage).isdisjoint(state.stage)
    )
