"""Fields that the schema lacks. Skipping one would give a wrong net, so they are errors."""

from collections.abc import Iterable

from google.protobuf.descriptor import Descriptor

from netc.errors import Error, did_you_mean, refuse
from netc.ir import Origin
from netc.proto.schema import LayerParameter


def refuse_unknown(origins: Iterable[Origin]) -> None:
    refuse(_error(origin, path) for origin in origins for path in origin.unknown)


def refuse_unknown_in(layers: Iterable[tuple[LayerParameter, Origin]]) -> None:
    """The same for layers, whose fields a plug-in could read."""
    refuse(_error(origin, path, layer) for layer, origin in layers for path in origin.unknown)


def _error(origin: Origin, path: str, layer: LayerParameter | None = None) -> Error:
    outer, _, name = path.rpartition(".")
    message = origin.unknown[path]
    owner, remedy = outer.rstrip(".0123456789") or _noun(message), _remedy(name, message)
    if layer and not remedy:
        remedy = f'If {layer.type} layer "{layer.name}" is from a fork that netc lacks, add it as a plug-in.'
    return Error(f'{owner} has no field "{name}"', origin.of(path), remedy)


def _noun(message: Descriptor) -> str:
    return f"a {message.name.removeprefix('V1').removesuffix('Parameter').lower()}"


def _remedy(name: str, message: Descriptor) -> str:
    types = message.file.message_types_by_name
    if message.name == "NetParameter" and name in types["SolverParameter"].fields_by_name:
        return "This looks like a solver. Give the file that its net field names."
    if message.name == "SolverParameter" and name in types["NetParameter"].fields_by_name:
        return "This looks like a net. Give the solver file that names it."
    if name == "layer":
        return "Look for a missing } above."
    if message.name == "LayerParameter" and name in ("blobs_lr", "weight_decay"):
        return "That belongs to the older layers. Write param { lr_mult: ... decay_mult: ... }."
    # Long names that end alike would all seem near each other.
    stems = {known.removesuffix("_param"): known for known in message.fields_by_name}
    if name.endswith("_param") and not did_you_mean(name.removesuffix("_param"), stems):
        return ""
    within = [known for known in message.fields_by_name if name in known.split("_")]
    return did_you_mean(name, message.fields_by_name) or (
        f'Did you mean "{within[0]}"?' if len(within) == 1 else ""
    )
