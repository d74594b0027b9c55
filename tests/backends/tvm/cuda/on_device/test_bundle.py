"""The benchmark's bundle, which has to work at the first try on a machine that is seldom to be had."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from benchmarks.gpu.__main__ import main as build_bundle
from netc.backends.tvm.cuda.device import CudaDevice
from tests.backends.tvm.deployment import ROOT
from tests.zoo.case import ZOO


@pytest.fixture
def right_rows(tmp_path):
    """Build a bundle, run it without TVM, netc or pytest, and count the rows with an error and a time."""

    def count(*options):
        bundle, site = tmp_path / "bundle.zip", Path(np.__file__).parents[1]
        build_bundle(
            [str(bundle), "--tiny", "--arch", CudaDevice(0).arch, "--cases", "sgd-fixed-lmdb", *options]
        )
        venv.create(bare := tmp_path / "venv")
        for path in site.iterdir():
            if not re.search("tvm|netc|pytest|hypothesis|torch|lmdb|[.]pth$", path.name):
                (bare / site.relative_to(sys.prefix) / path.name).symlink_to(path)
        environment = os.environ | {"PYTHONPATH": ""}
        print(table := subprocess.check_output([bare / "bin/python", bundle], env=environment, text=True))
        assert bundle.stat().st_size < 20 << 20
        assert re.search(r"(\d) of \1 recorded cases are right", table)
        return len(re.findall(r"\| \d\.\de[-+]\d+ \| \d+\.\d+ \|", table))

    return count


def test_the_bundle_checks_and_times_any_net(right_rows):
    yolo, shapes = (
        f"{ZOO}/darknet-train/yolo-mse/yolo-mse.cfg",
        f"{ROOT}/examples/shapes/net.prototxt:2x1x32x32",
    )
    assert right_rows("--run", yolo, "--train", shapes, "--precision", "fp16", "--batch", "2") == 2


@pytest.mark.exhaustive
def test_the_bundle_on_published_nets(right_rows, shared):
    yolos = (f"{shared}/zoo/darknet/{name}/{name}.cfg:416" for name in ("yolov3", "yolov4-tiny"))
    run = *yolos, f"{shared}/zoo/caffe/resnet50/deploy.prototxt"
    lenet, yolo = (
        "tasks/lenet/lenet_train_test.prototxt:64x1x28x28",
        "zoo/darknet/yolov3-tiny/yolov3-tiny.cfg:2x3x416x416",
    )
    assert right_rows("--run", *run, "--train", f"{shared}/{lenet}", f"{shared}/{yolo}") == 24
