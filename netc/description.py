"""What a compiled file says about the pictures that it takes and the results that it gives."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from netc.errors import Error, Location
from netc.graph import Shape
from netc.heads import Postprocessing
from netc.ir import Preprocessing
from netc.module import Module


@dataclass(frozen=True)
class Description:
    """`shape` is [batch, channels, height, width]. A file that `takes_bytes` wants the channels last."""

    input: str
    shape: Shape
    takes_bytes: bool
    preprocessing: Preprocessing
    postprocessing: Postprocessing
    labels: list[str]

    @classmethod
    def of(cls, module: Module) -> "Description":
        """From the metadata that `netc compile` wrote. Dynamic axes get the sizes of the net's own file."""
        where = Location(module.file)
        if "postprocessing" not in module.metadata:
            remedy = "Compile it again with netc compile, and leave out --for."
            raise Error("this file does not say how its results are to be read", where, remedy)
        if len(module.inputs) != 1:
            raise Error(f"this file has the inputs {list(module.inputs)}, but needs one", where)
        try:
            return cls._read(module)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise Error("this file's metadata is damaged", where, "Compile it again.") from None

    @classmethod
    def _read(cls, module: Module) -> "Description":
        steps, after, default, labels = (
            json.loads(module.metadata.get(key, "[]"))
            for key in ("preprocessing", "postprocessing", "default_shape", "labels")
        )
        [(name, axes)], takes_bytes = module.inputs.items(), steps.pop("layout") == "NHWC"
        axes = [axes[axis] for axis in (0, 3, 1, 2)] if takes_bytes else axes
        if any(isinstance(size, str) for size in axes[1:]) and not default:
            remedy = "Compile it again, with numbers for the height and the width."
            raise Error("this file does not say what size its pictures have", Location(module.file), remedy)
        defaults = [1, *(default or axes)[1:]]
        shape = tuple(int(own if isinstance(n, str) else n) for n, own in zip(axes, defaults, strict=True))
        before = Preprocessing(**steps | {"mean": tuple(steps["mean"])})
        if before.mean_file:
            before = replace(before, mean_file=str(Path(module.file).with_name(before.mean_file)))
        head = Postprocessing(**after)
        if head.kind not in (None, "yolo", "ssd") or any(not -1 <= x < i for i, x in enumerate(head.tree)):
            raise ValueError
        return cls(name, shape, takes_bytes, before, head, [*map(str, labels)])
