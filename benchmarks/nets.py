"""The nets that are timed: reference cases, each at a size."""

from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import netc
from tests import reference

SUITES = {
    "main": """
        darknet/yolov3:416 darknet/yolov3-tiny:416 darknet/yolov4:416 darknet/yolov4-tiny:416
        darknet/trained-yolo-fastest-1.1:320 caffe/vgg16-v1:224 caffe/resnet50:224 caffe/googlenet:224
        caffe/mobilenet-v2:224 caffe/openpose-coco:184""",
    "other": """
        darknet/yolov2:352 darknet/yolov7-tiny:480 darknet/darknet53:288 darknet/yolov3-spp:320
        caffe/squeezenet-1.1:259 caffe/densenet121:224 caffe/inception-v3:299 caffe/mobilenet-v1:192""",
}


@dataclass(frozen=True)
class Sized:
    name: str
    size: int

    def __str__(self) -> str:
        return f"{Path(self.name).name.removeprefix('trained-')} at {self.size}"

    @property
    def case(self) -> Any:
        return reference.zoo().Case.load(reference.SHARED / "zoo" / self.name)

    def noise(self, batch: int) -> Any:
        (spec,) = self.case.spec["inputs"].values()
        shape = batch, spec["shape"][1], self.size, self.size
        return np.random.default_rng(0).uniform(spec["low"], spec["high"], shape).astype(np.float32)

    def load(self, weights: Path | None, shape: tuple[int, ...]) -> Any:
        case = self.case
        dialect = "alexeyab" if case.spec["framework"] == "darknet" else None
        with chdir(case.folder):
            return netc.load(
                case.model, weights, inputs=dict.fromkeys(case.spec["inputs"], shape), dialect=dialect
            )


def named(names: list[str]) -> list[Sized]:
    """Each name is a suite's, or CASE:SIZE."""
    pairs = (net.split(":") for name in names for net in SUITES.get(name, name).split())
    return [Sized(case, int(size)) for case, size in pairs]
