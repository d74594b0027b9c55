"""A small SSD, from labelled pictures to its mAP."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from netc.cli import main
from netc.train.caffe.scoring import average_precisions
from tests.data.rectangles import write_voc
from tests.layers.nets import layer
from tests.train.job import QUICK, train, write_job

DATA = """data_param { source: "db" backend: LMDB batch_size: 8 }
transform_param { scale: 0.01 mean_value: 50 %s }"""
AUGMENTED = "mirror: true distort_param { brightness_prob: 0.5 brightness_delta: 20 }"


def conv(bottom, top, count, geometry):
    fields = f'convolution_param {{ num_output: {count} {geometry} weight_filler {{ type: "xavier" }} }}'
    return layer("Convolution", bottom, top, fields)


def head(name, count):
    permute = layer("Permute", f"{name}_map", f"{name}_cells", "permute_param { order: [0, 2, 3, 1] }")
    return (
        conv("b", f"{name}_map", count, "kernel_size: 3 pad: 1")
        + permute
        + layer("Flatten", f"{name}_cells", name)
    )


def write_ssd(classes=3, **settings):
    common, tests = f"num_classes: {classes} code_type: CENTER_SIZE", "include { phase: TEST }"
    write_job(data="-", type='"Adam"', base_lr=0.01, momentum=0.9, eval_type='"detection"', **settings)
    Path("net.prototxt").write_text(
        layer("AnnotatedData", "", "data label", DATA % AUGMENTED + "include { phase: TRAIN }")
        + layer("AnnotatedData", "", "data label", DATA % "" + tests)
        + conv("data", "a", 8, "kernel_size: 4 stride: 4")
        + layer("ReLU", "a", "a", name="relu a")
        + conv("a", "b", 16, "kernel_size: 4 stride: 2 pad: 1")
        + layer("ReLU", "b", "b", name="relu b")
        + head("offsets", 4)
        + head("scores", classes)
        + layer(
            "PriorBox", "b data", "priors", "prior_box_param { min_size: 19 variance: [0.1, 0.1, 0.2, 0.2] }"
        )
        + layer("MultiBoxLoss", "offsets scores priors label", "loss", f"multibox_loss_param {{ {common} }}")
        + layer(
            "Reshape", "scores", "rows", f"reshape_param {{ shape {{ dim: [0, -1, {classes}] }} }} {tests}"
        )
        + layer("Softmax", "rows", "p", f"softmax_param {{ axis: 2 }} {tests}")
        + layer(
            "DetectionOutput",
            "offsets p priors",
            "found",
            f"detection_output_param {{ {common} confidence_threshold: 0.4 }} {tests}",
        )
        + layer(
            "DetectionEvaluate",
            "found label",
            "map",
            f"detection_evaluate_param {{ num_classes: {classes} }} {tests}",
        )
    )


@pytest.fixture
def database():
    write_voc(32)
    main(["dataset", "boxes", "voc", "db"])


def test_an_ssd_learns_and_is_scored_by_its_map(database, capsys):
    write_ssd(
        max_iter=100, test_iter=4, test_interval=100, ap_version='"11point"', show_per_class_result="true"
    )

    assert train() == 0

    log = capsys.readouterr().err
    first, last = map(float, re.findall(r"Test net output #1: map = (\S+)", log))
    assert (
        first
        < 0.3
        < 0.9
        < last
        == pytest.approx(np.mean(np.float32(re.findall(r"class\d: (\S+)", log)[2:])), 1e-4)
    )
    assert (
        main(
            [
                "test",
                "net.prototxt",
                "out_iter_100.caffemodel",
                "--iterations=4",
                "--ap_version=11point",
                "--json",
                *QUICK[:-1],
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["map"] == pytest.approx(last, 1e-4)


def test_a_label_beyond_the_classes_is_refused_before_the_first_step(database, capsys):
    write_ssd(classes=2)

    assert train() == 1

    assert re.search(r"db\['0+_\d+.png'\]: error: a box has the label 2", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("Integral", (1 + 2 / 4 + 3 / 5) / 4),
        ("MaxIntegral", (1 + 3 / 5 + 3 / 5) / 4),
        ("11point", (3 * 1 + 5 * 3 / 5) / 11),
        ("101point", (26 * 1 + 50 * 3 / 5) / 101),
    ],
)
def test_each_version_of_average_precision(version, expected):
    """Of four truths, the first, fourth and fifth detections that count find three."""
    counts = [[-1, 1, 3, -1, -1], [-1, 2, 0, -1, -1], [-1, 1, 1, -1, -1], [-1, 2, 0, -1, -1]]
    found = [[0, 1, score, right, 1 - right] for score, right in enumerate([1, 1, 0, 0, 1])]
    rows = np.array([*counts, *found, [0, 1, 9, 0, 0], [0, -1, -1, 0, 0], [1, 2, 9, 0, 1]], np.float32)

    assert average_precisions(rows, version) == {1: pytest.approx(expected), 2: 0}
