"""The two forms of a net that Caffe's solver trains: compiled whole, or run piece by piece."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from netc.backends import Program
from netc.data import Batch
from netc.data.caffe import Feed
from netc.eager import EagerNet
from netc.errors import Error, Location
from netc.graph import Array, Graph, Shape, ops
from netc.ir import Model
from netc.layers import Lowered
from netc.train.caffe.net_with_data import NetWithData
from netc.train.caffe.scoring import Scorer
from netc.train.engine import Engine
from netc.train.gradients import learned_gradients
from netc.train.lowering import OBJECTIVE, with_objective
from netc.train.optimizer import Optimizer
from netc.train.step import Step, update

Outputs = dict[str, Array]
# The rest of an update that has begun: from the rate and the update's number to each pass's outputs.
Update = Callable[[float, int], list[Outputs]]


class FusedTrainee(NetWithData[Step]):
    """Forward, backward and the update are one program."""

    def __init__(
        self,
        model: Model,
        seed: int,
        engine: Engine,
        optimizer: Callable[[], Optimizer],
        start: Callable[[dict[str, Shape], int], Lowered],
        passes: int,
    ) -> None:
        def compile(lowered: Lowered) -> Step:
            graph = with_objective(lowered)
            seeds = {graph.outputs[OBJECTIVE]: 1}
            return Step(graph, seeds, lowered.parameters, optimizer(), engine, passes)

        ranks, self._engine = engine.ranks, engine
        feed = Feed(model, seed, ranks.rank, ranks.size)
        super().__init__(model, feed, seed + (ranks.rank << 64), start, compile)

    @property
    def has_loss(self) -> bool:
        return any(weight for layer in self.lowered.layers for weight in layer.loss_weights)

    def arrays(self) -> dict[str, list[Array]]:
        return self.lowered.blobs

    def begin_update(self, parts: Sequence[Batch | None]) -> tuple[list[Batch], Update]:
        """Draw the batch of each pass."""
        passes = [self.next(part) for part in parts]
        return [inputs for _, inputs in passes], partial(update, passes)

    def next_loss(self) -> float:
        _, batch = self.next()
        return float(self._engine.build(with_objective(self.lowered_for(batch))).run(batch)[OBJECTIVE])


class EagerWithData(EagerNet):
    """What a solver asks of each of its nets."""

    def check_labels(self) -> None:
        """Each run checks its own."""

    def results(self) -> Outputs:
        """The outputs of the last forward pass, with its loss."""
        blobs = zip(self.outputs, self.named(self.outputs), strict=True)
        outputs = {name: blob.values.view(blob.shape).copy() for name, blob in blobs}
        return {**outputs, OBJECTIVE: ops.as_value(self.loss()).array}


class EagerTrainee(EagerWithData):
    """For a net that has Python layers, or whose blobs a program looks at.

    Under `keeps_blobs`, all blobs can be read after an update, which takes a copy of the weights.
    Each of `on_start` is called before an update's passes, and each of `on_gradients_ready` after them.
    """

    def __init__(self, model: Model, seed: int, engine: Engine, optimizer: Callable[[], Optimizer]) -> None:
        if engine.ranks.size > 1:
            raise Error("a net with Python layers trains in one process", Location(model.file), "Start one.")
        super().__init__(model, seed, engine.migration, variable=True)
        self.has_loss, self.keeps_blobs = bool(self.loss_weights), False
        self.on_start: list[Callable[[], object]] = []
        self.on_gradients_ready: list[Callable[[], object]] = []
        self._optimizer = optimizer
        self._descent: tuple[object, Program] | None = None

    def begin_update(self, parts: Sequence[Batch | None]) -> tuple[list[Batch], Update]:
        """Add up the gradients of the passes."""
        self.clear_gradients()
        for callback in self.on_start:
            callback()
        outputs = []
        for part in parts:
            self.forward_backward(part)
            outputs.append(self.results())
        for callback in self.on_gradients_ready:
            callback()
        return [], partial(self.descend, outputs)

    def descend(self, outputs: list[Outputs], rate: float, t: int) -> list[Outputs]:
        """Follow the weights' diffs. As in Caffe, those then hold the amounts that were subtracted."""
        if not self.keeps_blobs:
            self.forget()
        self.compiler.refresh()
        if not self._descent or self._descent[0] is not self.compiler.arrays:
            self._descent = self.compiler.arrays, self.compiler.migration.build(self._descent_graph())
        for blob in self.all_weights():
            blob.values.will_change()
        self._descent[1].run(self._optimizer().hyperparameters(rate, t))
        return outputs

    def next_loss(self) -> float:
        self.forward(self.all_layers)
        return self.loss()

    def _descent_graph(self) -> Graph:
        losses = {self.lowered.graph.outputs[name]: weight for name, weight in self.loss_weights.items()}
        learned_gradients(losses, self.lowered.parameters)  # It refuses a weight that cannot learn.
        arrays, parameters, gradients = self.compiler.arrays, [], {}
        for number, x in enumerate(self.lowered.parameters):
            parameters.append(replace(x, value=ops.variable(array=arrays.weights[x.layer][x.index])))
            if x.lr_mult:
                gradients[number] = ops.variable(array=arrays.gradients[x.layer][x.index])
        inputs, updates = self._optimizer().updates(parameters, gradients, {})
        for number, gradient in gradients.items():
            _, updates[gradient] = updates[parameters[number].value].inputs  # Those of w - amount.
        return Graph(inputs, {}, updates)


class EagerScorer(Scorer):
    """A test net that has Python layers, or stands beside an `EagerTrainee`, whose weights it shares."""

    net: EagerWithData  # type: ignore[assignment]

    def __init__(self, model: Model, engine: Engine, seed: int = 0, trainee: EagerNet | None = None) -> None:
        self.net = EagerWithData(model, seed, engine.migration, variable=bool(trainee))
        if trainee:
            self.net.share_weights_of(trainee)

    def batches(self, count: int) -> Iterator[Outputs]:
        for _ in range(count):
            self.net.forward(self.net.all_layers)
            yield self.net.results()
