"""The manual's commands and snippets run, page by page, in a folder that holds the examples.

Where a page names published files, tiny nets and data sets stand in for them.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import netc
from netc import to_caffe
from netc.backends.tvm import cpu
from netc.backends.tvm.cpu.builder import CpuBuilder
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.tensor import Tensor
from netc.cli import main
from netc.graph import Graph, Value, ops
from netc.layers import REGISTRY, Layer, lowers
from tests.backends.tvm.checking import check
from tests.train.conftest import working_directory  # noqa: F401
from tests.train.job import write_job
from tests.train.squares import CLASSIFIER, DETECTOR, NAMES, seen, write_cfg, write_data

ROOT = Path(__file__).parents[1]
RUNNERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
WITH_STAND_INS = "docs/detecting.md", "docs/training-darknet.md"
# One has the commands of the tests themselves, and tests/layers/test_docs.py runs the other's plug-ins.
ELSEWHERE = "docs/layers.md", "docs/plugins.md"


def blocks(page, *languages):
    """The language and the code of a page's blocks: all of them, or those in the given languages."""
    found = re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    return [(kind, textwrap.dedent(code)) for kind, code in found if kind in (languages or [kind])]


def shown_commands(page):
    """The lines for netc in the blocks that do not run as they stand."""
    text = "".join(code for kind, code in blocks(page) if kind not in RUNNERS)
    return re.findall(r"\bnetc ([a-z]+ .*(?:\n +.*)*)", re.sub(r"#.*", "", text))


def run(language, code):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run([*RUNNERS[language], code], env=os.environ | {"PATH": path}, check=True)


def write_published_nets(**layers_by_name):
    for name, layers in layers_by_name.items():
        netc.solver(write_cfg(layers, f"{name}.cfg"), backend="onnxruntime").save(f"{name}.weights")
    for names in "coco", "imagenet":
        Path(f"{names}.names").write_text("\n".join(NAMES))
    write_data()
    cv2.imwrite("dog.jpg", cv2.imread("pictures/red_0.png"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, *RUNNERS) and page not in (*WITH_STAND_INS, *ELSEWHERE)]
)
def test_the_commands_and_snippets_run(page):
    shutil.copytree(ROOT / "examples", "examples")
    for block in blocks(page, *RUNNERS):
        run(*block)


def test_those_for_pictures():
    write_published_nets(**{"yolov4-tiny": DETECTOR, "darknet19": CLASSIFIER})
    shutil.copytree("pictures", "photos", ignore=shutil.ignore_patterns("*.txt"))
    picture = cv2.imread("dog.jpg")
    video = cv2.VideoWriter("street.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 5, picture.shape[1::-1])
    video.write(picture)
    video.release()
    to_caffe.save(netc.load("darknet19.cfg", "darknet19.weights"), "deploy.prototxt", "net.caffemodel")

    for block in blocks("docs/detecting.md", *RUNNERS):
        run(*block)

    assert Path("boxes.jpg").exists() and Path("boxes.mp4").exists()
    assert isinstance(json.loads(Path("boxes.json").read_text()), list)


def test_those_for_darknets_training():
    page, layers = "docs/training-darknet.md", "[maxpool] size=1 stride=1 " * 26 + DETECTOR
    write_published_nets(**{"yolov4-tiny": layers})
    Path("backup").rmdir()
    [(_, data)] = blocks(page, "ini")
    Path("obj.data").write_text(data)
    for name in "train.txt", "valid.txt":
        shutil.copy("list.txt", name)
    shutil.copytree("pictures", "labelled")

    for number, (language, code) in enumerate(blocks(page, *RUNNERS), 1):
        write_cfg(layers, "obj.cfg", max_batches=number)  # So that a run can be resumed.
        run(language, code.replace("netc new job", "netc new job --updates 2"))

    assert seen("backup/obj_final.weights") > 8 and Path("obj.weights").exists()
    assert seen("job/backup/job_best.weights") == 2 * 16 and Path("report.html").exists()
    for name in "obj.onnx", "job.onnx":
        assert onnx.load(name).graph.output[0].name == "detections"


def test_those_that_are_shown_for_a_users_own_files():
    write_published_nets(yolov3=DETECTOR)
    write_job()
    net = (
        Path("net.prototxt")
        .read_text()
        .replace('"scores"', '"fc8"')
        .replace("scale: 0.01", "scale: 0.01 crop_size: 227")
        .replace("3 weight", "3 stride: 99 weight", 1)
    )
    Path("train_val.prototxt").write_text(net)
    shutil.copy(ROOT / "examples/edges.prototxt", "deploy.prototxt")
    trained = netc.load("train_val.prototxt", inputs={"data": (1, 3, 227, 227)}, outputs=["fc8"])
    to_caffe.save(trained, "snapshot.prototxt", "snapshot.caffemodel")
    lines = shown_commands("README.md") + shown_commands("docs/converting.md")
    # Old programs and jobs have pages of their own, with their own tests.
    lines = [line for line in lines if not re.match(r"python|shims|\w+ job\b", line)]

    assert len(lines) > 4
    for line in lines:
        assert main(shlex.split(line.replace("examples/", f"{ROOT}/examples/"))) == 0, line


@pytest.mark.parametrize("page", [page for page in PAGES if shown_commands(page)])
def test_synopses_and_commands_for_other_machines_have_real_options(page, capsys):
    for line in shown_commands(page):
        with suppress(SystemExit):
            main([*line.split()[: 2 if line.startswith("dataset") else 1], "--help"])
        options = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
        known = options.findall(capsys.readouterr().out)
        line = line.partition(".py ")[0] if line.startswith("python") else line  # The rest is the script's.

        assert known and set(options.findall(line)) <= set(known), line


def contributed(number, **names):
    """What one of the snippets in CONTRIBUTING.md defines."""
    _, code = blocks("CONTRIBUTING.md", "python")[number]
    # The schema has no such message until the reader adds it.
    exec(code.replace("hard_sigmoid_param.slope", "relu_param.negative_slope"), names)
    return names


def test_the_contributed_layer_computes_its_formula(request):
    request.addfinalizer(lambda: REGISTRY.pop("HardSigmoid"))
    contributed(0, lowers=lowers, Layer=Layer, Value=Value, ops=ops, __name__="contributed")
    net = netc.load(b"""input: "x" input_shape { dim: 3 }
        layer { name: "y" type: "HardSigmoid" bottom: "x" top: "y" relu_param { negative_slope: 2 } }""")

    assert_allclose(net.compile("onnxruntime").run({"x": [-1, 0.125, 1]})["y"], [0, 0.75, 1])


def test_the_contributed_kernel_doubles(monkeypatch):
    double = contributed(
        2, dataclass=dataclass, Tensor=Tensor, Elementwise=Elementwise, CpuBuilder=CpuBuilder
    )["Double"]
    monkeypatch.setattr(cpu, "matmul", lambda kernels, epilogue, x, _: kernels.add(double(x, epilogue)))
    x = ops.input(name="x", shape=(5, 21))

    assert "Double" in check(Graph({"x": x}, {"y": ops.matmul(x, ops.as_value(2 * np.eye(21))) + 1}))
