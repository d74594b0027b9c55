"""What detecting and classifying share: a net that takes pictures."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Generic, TypedDict, TypeVar, Unpack

import numpy as np

from netc import pictures
from netc.backends import DEFAULT_TARGET, Target
from netc.data.prefetch import Prefetch
from netc.errors import Error, Location
from netc.graph import Array, Shape
from netc.ir import Preprocessing
from netc.net import Net

Tag = TypeVar("Tag")
Result = TypeVar("Result")


class TargetKeywords(TypedDict, total=False):
    """The fields of a `Target` that a caller may give by name."""

    backend: str | None
    device: str | None
    threads: int | None
    precision: str
    winograd: bool


class PredictorKeywords(TargetKeywords, total=False):
    target: Target
    preprocessing: Preprocessing | None


class Predictor(ABC, Generic[Result]):
    """A net with one input, compiled for one picture at a time. `preprocessing` replaces the net's own.

    It runs on the `target`, whose fields may also be given as keywords: `backend`, `device` and so on.
    """

    def __init__(
        self,
        net: Net,
        output: str | None,
        target: Target = DEFAULT_TARGET,
        preprocessing: Preprocessing | None = None,
        **fields: Unpack[TargetKeywords],
    ) -> None:
        lowered = net.lower(outputs=[output] if output else None, blank=True)
        lowered.refuse_untrained()
        graph = lowered.graph
        if len(graph.inputs) != 1 or len(graph.outputs) != 1:
            cause = f"this net has the inputs {list(graph.inputs)} and the outputs {list(graph.outputs)}"
            raise Error(
                f"{cause}, but needs one of each", Location(net.model.file), "Choose the output with --blob."
            )
        [(self.input, x)], [(self.output, y)] = graph.inputs.items(), graph.outputs.items()
        self.shape: Shape = tuple(map(int, x.shape[1:]))
        self.output_shape: Shape = tuple(map(int, y.shape[1:]))
        self.preprocessing = pictures.with_mean(preprocessing or net.model.preprocessing)
        single = replace(net, inputs={self.input: (1, *self.shape)}, outputs=(self.output,))
        self._file = net.model.file
        self.module = single.compile_for(replace(target, **fields))

    @abstractmethod
    def interpret(self, output: Array, placement: pictures.Placement) -> Result:
        """What the net's output says about the picture."""

    def __call__(self, picture: Array) -> Result:
        item, placement = pictures.prepare(picture, self.shape, self.preprocessing)
        return self.interpret(self._run(item), placement)

    def stream(self, tagged: Iterable[tuple[Tag, Array]]) -> Iterator[tuple[Tag, Result]]:
        """The result for each picture, with its tag. Reading, the net and interpreting each have a thread."""
        items = Prefetch(
            (tag, *pictures.prepare(picture, self.shape, self.preprocessing)) for tag, picture in tagged
        )
        outputs = Prefetch((tag, self._run(item), placement) for tag, item, placement in items)
        return ((tag, self.interpret(output, placement)) for tag, output, placement in outputs)

    def _run(self, item: Array) -> Array:
        output = np.asarray(self.module.run({self.input: item[None]})[self.output][0])
        if np.isnan(output.min(initial=0)):
            remedy = "Check that the weights belong to this net, and that their training did not diverge."
            raise Error(f'the net gives NaN in "{self.output}"', Location(self._file), remedy)
        return output
