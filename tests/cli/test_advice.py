"""Advice can be followed: a remedy names the command's own options, and a hint a plausible name."""

from pathlib import Path

import pytest

from netc.cli import main
from tests.layers.nets import input_layer, layer


@pytest.fixture
def complaint(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("solver.prototxt").write_text('net: "net.prototxt" base_lr: 1 lr_policy: "fixed" max_iter: 1')

    def run(line, net):
        Path("net.prototxt").write_text(net)
        assert main(line.split()) == 1
        return capsys.readouterr().err

    return run


def test_an_option_is_advised_only_to_a_command_that_has_it(complaint):
    net = layer("DummyData", "", "x", "dummy_data_param { shape { dim: 1 } }") + layer("Unheard")
    assert "plug-in. Or cut the net before it with --blob" in complaint("inspect net.prototxt", net)
    assert complaint("train solver.prototxt", net).endswith("Add it with a plug-in.\n")


@pytest.mark.parametrize(
    ("kind", "hint"),
    [
        ("Relu", "ReLU"),
        ("Convoluton", "Convolution"),
        ("inner_product", "InnerProduct"),
        ("Sigmiod", "Sigmoid"),
    ]
    + [
        (kind, None)
        for kind in ("PSROIAlign", "Deconvolution3D", "Yolov3", "PoolingVolume", "CELU", "CReLU", "Inpt")
    ],
)
def test_only_a_slip_of_the_pen_gets_a_hint(kind, hint, complaint):
    said = complaint("inspect net.prototxt", input_layer(x=(1,)) + layer(kind))
    assert f'Did you mean "{hint}"' in said if hint else "Did you mean" not in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compile net.prototxt -o a.onnx --overlap 0.3", "--overlap is a setting of --nms"),
        ("compile net.prototxt -o a.onnx --for frigate --mean 1", "cannot have --mean"),
        ("run a.onnx -i in.npy --phase train", "--phase cannot change a compiled file"),
        ("run a.onnx -i in.npy --backend tvm", "runs on onnxruntime"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(line, message, complaint):
    assert message in complaint(line, input_layer(x=(1,)))
