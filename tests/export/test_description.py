import hashlib
import json
import os
import subprocess
import sys

import onnx
import pytest

import netc
from netc.cli import main
from netc.frontends.darknet import DIALECTS
from tests.export.nets import CLASSIFIER, YOLO, metadata


def test_nodes_are_named_after_layers_and_tensors_after_blobs():
    graph = netc.load(CLASSIFIER).to_onnx().graph
    named = {node.name: node.output[0] for node in graph.node if "/" not in node.name}
    assert named == {
        "conv1": "conv1/Conv",
        "relu1": "features",
        "pool1": "pooled",
        "fc": "scores",
        "softmax": "prob",
    }
    assert graph.node[0].input == ["data", "conv1/weights", "conv1/bias"]
    assert graph.name == "small"


def test_a_file_tells_its_sources_preprocessing_and_labels(tmp_path):
    (tmp_path / "net.cfg").write_bytes(YOLO)
    (tmp_path / "classes.txt").write_bytes("\ufeffcafé\r\ndog\r\n\r\n".encode())

    main(
        ["compile", f"{tmp_path}/net.cfg", "-o", f"{tmp_path}/net.onnx", "--names", f"{tmp_path}/classes.txt"]
    )

    facts = metadata(onnx.load(tmp_path / "net.onnx"))
    assert json.loads(facts["sources"]) == {"net.cfg": hashlib.sha256(YOLO).hexdigest()}
    assert json.loads(facts["labels"]) == ["café", "dog"]
    assert json.loads(facts["preprocessing"]).items() >= {"order": "RGB", "scale": 1 / 255}.items()
    assert (facts["weights"], facts["dialect"]) == ("untrained", "alexeyab")


def test_the_same_files_give_the_same_bytes_anywhere(tmp_path):
    for seed in "12":
        (tmp_path / seed).mkdir()
        (tmp_path / seed / "net.cfg").write_bytes(YOLO)
        command = [
            "compile",
            tmp_path / seed / "net.cfg",
            "-o",
            tmp_path / f"{seed}.onnx",
            "--shape",
            "data=N,3,H,W",
        ]
        subprocess.run(
            [sys.executable, "-m", "netc", *command, "--nms"],
            env=os.environ | {"PYTHONHASHSEED": seed},
            check=True,
        )
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "2.onnx").read_bytes()


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        (["--shape", "data=N,3,H,W"], ["input  data float32 [N, 3, H, W]", "detections float32 [N, ?, 7]"]),
        (["--preprocess"], ["input  data uint8 [1, 24, 32, 3]", "NHWC, RGB, pixel,"]),
        (["--for", "frigate"], ["model_type: yolo-generic", "width: 32", "height: 24"]),
        (["--for", "deepstream"], ["onnx-file=net.onnx", "net-scale-factor=0.00392", "model-color-format=0"]),
    ],
)
def test_the_command_tells_how_to_use_the_file(options, lines, tmp_path, capsys):
    (tmp_path / "net.cfg").write_bytes(YOLO)
    assert main(["compile", f"{tmp_path}/net.cfg", "-o", f"{tmp_path}/net.onnx", *options]) == 0
    told = capsys.readouterr().err
    assert [line for line in lines if line not in told] == []


@pytest.mark.parametrize(
    ("text", "dialect"),
    [(CLASSIFIER, "hed"), (YOLO, "alexeyab"), *((YOLO.replace(b"mish", b"leaky"), x) for x in DIALECTS[1:])],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_file_tells_its_dialect(text, dialect):
    assert metadata(netc.load(text, dialect=dialect).to_onnx())["dialect"] == dialect
