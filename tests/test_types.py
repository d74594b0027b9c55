"""What a type checker makes of a user's program."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from netc.backends import Target
from netc.export import Keywords, Options
from netc.predictor import TargetKeywords

PROGRAM = """
import netc
import netc.opencv as cv2
from netc.detect import Detector

net = netc.load("a.cfg")
net.to_onnx(target="opencv", nms=True)
net.to_onnx(targt="opencv")  # wrong
Detector(net, thresh=0.1, backend="tvm")
Detector(net, backed="tvm")  # wrong

old = cv2.dnn.readNetFromDarknet("a.cfg", "a.weights")
picture = cv2.imread("a.jpg", cv2.IMREAD_COLOR)
old.setInput(cv2.dnn.blobFromImage(picture))
old.forward().shape, old.forward(["a", "b"])[1].shape
cv2.dnn_DetectionModel(old).setInputScale(1 / 255)
old.forwards()  # wrong
cv2.dnn_DetectionModel(old).setInputScael(1)  # wrong
"""


def test_the_typed_keywords_are_the_real_ones():
    assert Keywords.__annotations__.keys() == {field.name for field in fields(Options)}
    assert TargetKeywords.__annotations__.keys() <= {field.name for field in fields(Target)}


def test_misspelt_options_and_names_are_caught(monkeypatch, tmp_path):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(Path(__file__).parents[1])

    (tmp_path / "program.py").write_text(PROGRAM)

    report, _, _ = api.run([str(tmp_path / "program.py")])

    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert {*map(int, re.findall(r"program\.py:(\d+): error", report))} == wrong, report
