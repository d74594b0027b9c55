"""A file that the user did not name is replaced only by a later state of the same job."""

from pathlib import Path

import numpy as np
import pytest

from netc.cli import main
from tests.layers.nets import input_layer, layer
from tests.small_net import caffemodel


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.prototxt").write_text(input_layer(x=(1, 2000)) + layer("Bias"))
    for number in 1, 2:
        Path(f"{number}.caffemodel").write_bytes(caffemodel({"y": [np.full(2000, number)]}))


def compiles(options):
    return main(f"compile net.prototxt {options}".split()) == 0


@pytest.mark.parametrize(
    ("output", "beside"), [("-o a.prototxt", "a.caffemodel"), ("-o a.onnx --external-data", "a.onnx.data")]
)
def test_only_the_outputs_own_weights_are_replaced(output, beside, capsys):
    named, beside = Path(output.split()[1]), Path(beside)
    beside.write_bytes(b"hours of training")
    assert not compiles(f"-w 1.caffemodel {output}")
    assert f"{beside}: error: writing {named} would replace" in capsys.readouterr().err
    assert (beside.read_bytes(), named.exists()) == (b"hours of training", False)

    beside.unlink()
    assert compiles(f"-w 1.caffemodel {output}")
    first = beside.read_bytes()
    assert compiles(f"-w 2.caffemodel {output}")
    assert (second := beside.read_bytes()) != first

    named.rename("best")
    assert not compiles(f"-w 1.caffemodel {output}")
    assert beside.read_bytes() == second


def test_weights_that_were_put_beside_an_earlier_output_are_spared():
    assert compiles("-o a.prototxt")
    Path("1.caffemodel").replace("a.caffemodel")
    assert not compiles("-w 2.caffemodel -o a.prototxt")


def test_initial_values_give_way_to_trained_weights_and_not_the_other_way():
    assert compiles("-o a.prototxt") and compiles("-w 1.caffemodel -o a.prototxt")
    assert not compiles("-o a.prototxt")
