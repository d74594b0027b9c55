"""The .solverstate format: where a run stood, and its histories, as a SolverState or as HDF5."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import BinaryIO, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from netc.errors import Error, Location, require
from netc.files import AnyPath
from netc.frontends.caffe.blobs import blob_field, read_blob
from netc.frontends.caffe.hdf5 import MAGIC, read_datasets
from netc.frontends.sources import weights_source
from netc.graph import Array
from netc.ir import Source
from netc.proto.schema import SolverState
from netc.wire import fields


class Progress(NamedTuple):
    """The rate's steps down so far. A plateau counts from the `last_event`: a step, or a new low."""

    steps: int = 0
    lowest_loss: float = SolverState().minimum_loss
    last_event: int = 0


@dataclass(frozen=True)
class State:
    """`weights` names the caffemodel."""

    file: str
    iteration: int
    progress: Progress
    weights: str
    histories: Sequence[Array]

    def find_weights(self) -> Path:
        """A caffemodel beside the state comes first, since snapshots are moved together."""
        beside = Path(self.file).parent / PureWindowsPath(self.weights).name
        for path in beside, Path(self.weights):
            if os.path.isfile(path):  # noqa: PTH113  (it never raises)
                return path
        cause = f'this snapshot\'s weights, "{self.weights}", do not exist'
        raise Error(cause, Location(self.file), "Put them beside it.")


def read_state(path: AnyPath) -> State:
    source = weights_source(path)
    try:
        state = _from_hdf5(source) if source.data.startswith(MAGIC) else _from_wire(source)
    except (DecodeError, KeyError, ValueError, TypeError):
        state = None
    if state is None or not state.weights or min(state.iteration, state.progress.steps) < 0:
        remedy = "Resume from a .solverstate. A .caffemodel goes with --weights."
        raise Error("this is not a solver's state, or it is damaged", Location(source.name), remedy)
    return state


def _from_wire(source: Source) -> State:
    histories, rest = [], SolverState()
    for field in fields(wire := memoryview(source.data)):
        if field.number == SolverState.HISTORY_FIELD_NUMBER and field.payload is not None:
            histories.append(read_blob(field.payload, Location(source.name)))
        else:
            rest.MergeFromString(bytes(wire[field.start : field.end]))
    progress = Progress(rest.current_step, rest.minimum_loss, rest.iter_last_event)
    return State(source.name, rest.iter, progress, rest.learned_net, histories)


def _from_hdf5(source: Source) -> State:
    found = read_datasets(source)
    count = sum(path.startswith("history/") for path in found)
    histories = [found[f"history/{index}"].astype(np.float32) for index in range(count)]
    iteration, steps = (int(found[name].item()) for name in ("iter", "current_step"))
    progress = Progress(steps)
    if "minimum_loss" in found:
        progress = Progress(steps, float(found["minimum_loss"].item()), int(found["iter_last_event"].item()))
    return State(source.name, iteration, progress, str(found["learned_net"].item(), "utf-8"), histories)


def write_state(file: BinaryIO, state: State) -> None:
    """As HDF5 if the state's name ends in .h5, as Caffe tells them apart."""
    steps, lowest_loss, last_event = state.progress
    if state.file.endswith(".h5"):
        with require("h5py").File(file, "w") as root:
            root["iter"], root["current_step"] = np.array([[state.iteration], [steps]], np.int32)
            root["minimum_loss"] = np.array([lowest_loss], np.float32)
            root["iter_last_event"] = np.array([last_event], np.int32)
            root["learned_net"] = np.bytes_(state.weights.encode() + b"\0")
            root.create_group("history").update({str(i): x for i, x in enumerate(state.histories)})
    else:
        head = SolverState(iter=state.iteration, learned_net=state.weights, current_step=steps)
        if lowest_loss < head.minimum_loss:
            head.minimum_loss, head.iter_last_event = lowest_loss, last_event
        file.write(head.SerializeToString())
        for history in state.histories:
            file.writelines(blob_field(SolverState.HISTORY_FIELD_NUMBER, history))
