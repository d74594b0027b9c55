"""The recorded cases through pycaffe, against what real Caffe computed."""

import json
import shutil

import pytest

from netc import caffe
from tests.train.job import distance
from tests.zoo.case import TOLERANCE, Case, own_cases


@pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")
@pytest.mark.parametrize("folder", own_cases("caffe/unit-*"))
def test_every_blob_of_a_forward_pass(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    case = Case.load(folder)
    net = caffe.Net(case.model, caffe.TEST, stages=case.spec.get("stages"), weights=case.weights(tmp_path))
    for name, array in case.inputs().items():
        net.blobs[name].reshape(*array.shape)
        net.blobs[name].data[...] = array
    net.forward()
    errors = {name: case.error(name, net.blobs[name].data) for name in case.blobs()}
    assert errors and all(error <= TOLERANCE for error in errors.values()), errors


@pytest.mark.parametrize("folder", own_cases("caffe-train/*"))
def test_the_weights_that_a_solver_ends_with(folder, tmp_path):
    case = json.loads((folder / "train.json").read_text())
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    flags = dict(zip((flag.lstrip("-") for flag in case["args"][1::2]), case["args"][2::2], strict=True))
    solver = caffe.get_solver(flags["solver"])
    for weights in filter(None, flags.get("weights", "").split(",")):
        solver.net.copy_from(weights)
    solver.solve(flags.get("snapshot"))
    assert distance(case["final"], "expected.caffemodel") <= case["tolerance"]
