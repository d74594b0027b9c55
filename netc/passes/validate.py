"""Checks that every bottom has a producer, and that no top has two."""

from collections.abc import Iterator

from netc.errors import Error, Location, did_you_mean, refuse
from netc.ir import Model, Origin
from netc.proto.schema import Phase


def check_bottoms(model: Model, unfiltered: Model) -> None:
    """`unfiltered` is the net before FilterNet, where a missing producer may be found."""
    if not model.proto.layer:
        raise Error(f"no layer of this net belongs to {_state(model)}", Location(model.file))
    refuse(_missing_bottoms(model, unfiltered))


def _missing_bottoms(model: Model, unfiltered: Model) -> Iterator[Error]:
    known: set[str] = set()
    for layer, origin in model.layers:
        for i, bottom in enumerate(layer.bottom):
            if bottom not in known:
                cause = f'layer "{layer.name}" reads "{bottom}", which no earlier layer produces'
                remedy = _whereabouts(bottom, origin, model, unfiltered) or did_you_mean(bottom, known)
                yield Error(cause, origin.of(f"bottom.{i}"), remedy)
                known.add(bottom)
        known.update(layer.top)


def _whereabouts(blob: str, reader: Origin, model: Model, unfiltered: Model) -> str:
    for layer, origin in unfiltered.layers:
        if blob in layer.top and blob not in layer.bottom and origin is not reader:
            producer = f'Layer "{layer.name}", on line {origin.where.line},'
            if any(origin is kept for kept in model.origins):
                return f"{producer} produces it too late: layers run in the order of the file."
            return f"{producer} produces it, but does not belong to {_state(model)}."
    return ""


def _state(model: Model) -> str:
    state = model.proto.state
    stages = f"the stages {', '.join(state.stage)}" if state.stage else "no stages"
    return f"the phase {Phase.Name(state.phase)} at level {state.level} with {stages}"


def check_tops(model: Model) -> None:
    """A top may reuse a name only in place. Caffe judges that after InsertSplits, and so does this."""
    producers: dict[str, str] = {}
    split: dict[str, str] = {}
    for layer, origin in model.layers:
        for i, top in enumerate(layer.top):
            bottom = layer.bottom[i] if i < len(layer.bottom) else None
            if top in producers and top != bottom:
                cause = f'layer "{layer.name}" produces "{top}", and so does {producers[top]}'
                if bottom is not None and split.get(bottom) == top:
                    cause = f'layer "{layer.name}" works in place on "{top}", which another layer reads too'
                raise Error(cause, origin.of(f"top.{i}"), "Give this top a name of its own.")
            producers.setdefault(top, f'"{layer.name}" on line {origin.where.line}')
            if layer.type == "Split" and layer.bottom:
                split[top] = layer.bottom[0]
