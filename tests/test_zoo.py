"""Forward passes, against what real Caffe and Darknet computed.

The unit cases are in tests/zoo, and published nets in ../shared/zoo. This runs all of both:

    pytest tests/test_zoo.py --exhaustive
"""

import pytest

from tests.reference import ABSENT, SHARED
from tests.zoo.case import Case, own_cases

# The most used nets, and a spread over the forks' layers. The other published nets are a long sweep.
ALWAYS = {
    "caffe": """lenet alexnet googlenet resnet50 vgg16-v1 mobilenet-v2
        lenet-v1-trained lstm-lm mtcnn-pnet res10-ssd-face faster-rcnn-zf segnet-basic wechat-sr""",
    "darknet": """yolov3 yolov3-voc yolov3-tiny yolov4 yolov4-tiny trained-yolo-fastest-1.1
        gru yolov2-tiny""",
}


def published_cases():
    if not SHARED.is_dir():
        yield pytest.param(None, id="published", marks=pytest.mark.skip(reason=ABSENT))
        return
    for framework, names in ALWAYS.items():
        zoo = SHARED / "zoo" / framework
        published = {path.parent.name for path in zoo.glob("*/case.json")} - {
            p.name for p in zoo.glob("unit-*")
        }
        for name in sorted(published.union(names.split())):
            marks = () if name in names.split() else pytest.mark.exhaustive
            yield pytest.param(zoo / name, id=f"{framework}/{name}", marks=marks)


@pytest.fixture(scope="module", params=[*own_cases("*/unit-*"), *published_cases()])
def case(request):
    return Case.load(request.param)


@pytest.fixture(scope="module")
def weights(case, tmp_path_factory):
    """Made once for a case's tests, and then deleted: together they would take over 10 GB."""
    scratch = tmp_path_factory.mktemp("weights")
    yield case.weights(scratch)
    for path in scratch.iterdir():
        path.unlink()


@pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")
def test_outputs_and_inner_blobs(case, weights, backend, monkeypatch):
    monkeypatch.chdir(case.folder)
    # Asking for an inner blob stops fusion there, so the outputs are also checked alone.
    assert case.wrong_blobs(weights, case.spec["outputs"], backend) == {}
    if set(case.blobs()) != set(case.spec["outputs"]):
        assert case.wrong_blobs(weights, case.blobs(), backend) == {}
