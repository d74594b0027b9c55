"""The gradient of every layer that has one in Caffe, against real Caffe's.

Each layer of the unit cases is set apart, with Parameter layers for its bottoms and a random linear loss on
its tops. One update at a rate of 1 then subtracts every gradient from a blob of the snapshot.
"""

from pathlib import Path

import numpy as np
import pytest

import netc
from netc.files import writing
from netc.frontends.caffe import write_caffemodel
from netc.graph import walk
from netc.graph.evaluate import compute
from netc.proto.schema import TEST, NetParameter
from tests.train.job import blobs, error, run_caffe
from tests.zoo.case import TOLERANCE, Case

WITHOUT_GRADIENT = {"Accuracy", "ArgMax", "Threshold", "Silence"}
LABELLED = "SoftmaxWithLoss SigmoidCrossEntropyLoss InfogainLoss MultinomialLogisticLoss HingeLoss"
# The bottoms that hold labels, indices or flags.
FIXED = dict.fromkeys(LABELLED.split(), (1, 2)) | {
    "ContrastiveLoss": (2,),
    "Embed": (0,),
    "BatchReindex": (1,),
    "LSTM": (1,),
    "RNN": (1,),
    "LSTMUnit": (2,),
}
KINDS = """AbsVal BNLL BatchNorm BatchReindex Bias Concat ContrastiveLoss Convolution Crop Deconvolution
    Dropout ELU Eltwise Embed EuclideanLoss Exp Filter Flatten HingeLoss Im2col InfogainLoss InnerProduct
    LRN LSTM LSTMUnit Log MVN MultinomialLogisticLoss PReLU Pooling Power RNN ReLU Reduction Reshape SPP
    Scale Sigmoid SigmoidCrossEntropyLoss Slice Softmax SoftmaxWithLoss Split TanH Tile"""


class Bench:
    """A net of unconnected layers, with its weights."""

    def __init__(self):
        self.net, self.blobs, self.random = NetParameter(), {}, np.random.default_rng(0)

    def parameter(self, name, array, learned):
        shape = {"shape": {"dim": array.shape}}
        self.net.layer.add(
            name=name, type="Parameter", top=[name], parameter_param=shape, param=[{"lr_mult": learned}]
        )
        self.blobs[name] = [array]
        # A copy, since Caffe's Flatten replaces its bottom's gradient, which a Parameter does not notice.
        self.net.layer.add(name=f"{name} copy", type="Power", bottom=[name], top=[f"{name} copy"])
        return f"{name} copy"

    def add(self, name, layer, known):
        fixed = FIXED.get(layer.proto.type, (len(layer.bottoms) - 1,) if layer.proto.type == "Filter" else ())
        bottoms = [
            self.parameter(f"{name} bottom {i}", known[x], i not in fixed)
            for i, x in enumerate(layer.bottoms)
        ]
        copy = self.net.layer.add()
        copy.CopyFrom(layer.proto)
        for field in "bottom", "top", "param", "loss_weight", "include", "exclude", "propagate_down":
            copy.ClearField(field)
        copy.name, copy.phase, self.blobs[name] = name, TEST, layer.arrays
        copy.bottom.extend(bottoms)
        for i, top in enumerate(layer.tops):
            copy.top.append(f"{name} top {i}")
            copy.loss_weight.append(0)
            loss = {"type": "Reduction", "bottom": [copy.top[i]], "reduction_param": {"operation": "SUMSQ"}}
            if copy.type != "Filter":  # Whose top has no shape until it runs.
                factor = self.parameter(f"{name} factor {i}", self.random.uniform(-1, 1, top.shape), False)
                loss = {
                    "type": "Eltwise",
                    "bottom": [copy.top[i], factor],
                    "eltwise_param": {"operation": "PROD"},
                }
            self.net.layer.add(name=f"{name} loss {i}", top=[f"{name} loss {i}"], loss_weight=[1], **loss)


@pytest.fixture(scope="module")
def bench(caffe, tmp_path_factory):
    folder, bench = tmp_path_factory.mktemp("gradients"), Bench()
    for case in map(Case.load, sorted(Path(__file__).parents[1].glob("zoo/caffe/unit-*"))):
        if case.spec["dialect"] != "bvlc":
            continue
        inputs = case.inputs()
        shapes = {name: array.shape for name, array in inputs.items()}
        lowered = netc.load(
            case.model, case.weights(folder), inputs=shapes, stages=case.spec.get("stages", ())
        ).lower()
        values = walk(x for layer in lowered.layers for x in (*layer.bottoms, *layer.tops))
        known = compute(values, {value: inputs[name] for name, value in lowered.graph.inputs.items()})
        for number, layer in enumerate(lowered.layers):
            if layer.bottoms and layer.proto.type not in WITHOUT_GRADIENT:
                bench.add(f"{case.folder.name} {number} {layer.proto.type}", layer, known)
    assert {layer.type for layer in bench.net.layer} == {"Parameter", *KINDS.split()}

    (folder / "net.prototxt").write_text(str(bench.net))
    with writing(folder / "start.caffemodel") as file:
        write_caffemodel(file, bench.net, bench.blobs)
    paths = f'net: "{folder}/net.prototxt" snapshot_prefix: "{folder}/caffe"'
    (folder / "solver.prototxt").write_text(f'{paths} base_lr: 1 lr_policy: "fixed" max_iter: 1')
    run_caffe(caffe, "train", "-solver", folder / "solver.prototxt", "-weights", folder / "start.caffemodel")
    return folder


@pytest.mark.filterwarnings("ignore::netc.InputWarning")
def test_each_layers_gradients_are_caffes(bench, backend):
    solver = netc.solver(bench / "solver.prototxt", bench / "start.caffemodel", backend=backend, threads=1)
    solver.step()
    solver.save("ours.caffemodel")

    start, ours, caffes = map(
        blobs, (bench / "start.caffemodel", "ours.caffemodel", bench / "caffe_iter_1.caffemodel")
    )
    errors = {key: error(ours[key] - start[key], caffes[key] - start[key]) for key in start}
    assert {key: error for key, error in errors.items() if not error <= TOLERANCE} == {}
