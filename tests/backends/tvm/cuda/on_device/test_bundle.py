"""The benchmark's bundle, which has to work at the first try on a machine that is seldom to be had."""

import re
import subprocess

import pytest

from benchmarks.gpu.__main__ import main as build_bundle
from netc.backends.tvm.cuda.device import CudaDevice
from tests.backends.tvm.deployment import ROOT, bare_python
from tests.zoo.case import ZOO


@pytest.fixture
def right_rows(tmp_path, monkeypatch):
    """Build a bundle, run it with nothing but NumPy, and count the rows that have an error and a time."""

    def count(*options):
        monkeypatch.setenv("NETC_CACHE", str(tmp_path))  # The command changes it.
        build_bundle(
            [str(bundle := tmp_path / "bundle.zip"), "--tiny", "--arch", CudaDevice(0).arch, *options]
        )
        python, environment = bare_python(tmp_path)
        print(table := subprocess.check_output([*python, bundle], env=environment, text=True))
        assert bundle.stat().st_size < 64 << 20
        return len(re.findall(r"\| \d\.\de[-+]\d+ \| \d+\.\d+ \|", table))

    return count


def test_the_bundle_checks_and_times_any_net(right_rows):
    yolo, shapes = (
        f"{ZOO}/darknet-train/yolo-mse/yolo-mse.cfg",
        f"{ROOT}/examples/shapes/net.prototxt:2x1x32x32",
    )
    assert right_rows("--run", yolo, "--train", shapes, "--precision", "fp16") == 3


@pytest.mark.exhaustive
def test_the_bundle_on_published_nets(right_rows, shared):
    yolos = (f"{shared}/zoo/darknet/{name}/{name}.cfg:416" for name in ("yolov3", "yolov4-tiny"))
    run = *yolos, f"{shared}/zoo/caffe/resnet50/deploy.prototxt"
    lenet, yolo = (
        "tasks/lenet/lenet_train_test.prototxt:64x1x28x28",
        "zoo/darknet/yolov3-tiny/yolov3-tiny.cfg:2x3x416x416",
    )
    assert right_rows("--run", *run, "--train", f"{shared}/{lenet}", f"{shared}/{yolo}") == 24
