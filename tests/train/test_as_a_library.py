"""Training and detecting as a guest in another program."""

import logging
import os
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import netc
from netc import pictures
from netc.detect import Detector
from tests.train.job import write_job
from tests.train.squares import DETECTOR, write_cfg, write_data

ENGINE = {"backend": "onnxruntime", "threads": 1}


def process_state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    loggers = [(list(log.handlers), log.level) for log in map(logging.getLogger, (None, "netc.train"))]
    return handlers, loggers, list(warnings.filters), dict(os.environ), np.random.get_state()[1].tolist()


def test_whole_runs_print_nothing_and_leave_the_process_as_it_was(capfd):
    write_job()
    caffe = netc.solver("solver.prototxt", **ENGINE)
    darknet = netc.solver(write_cfg(), data=write_data(), **ENGINE)
    caffe.step()
    before = process_state()

    assert caffe.solve(chart=False) and darknet.solve(chart=False)
    Detector(darknet.net(), **ENGINE)(pictures.read("pictures/red_0.png"))

    assert process_state() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("definition", ["solver.prototxt", "net.cfg"])
def test_a_solver_takes_the_contents_of_its_files(definition, kind):
    write_job(), write_cfg()
    first = netc.solver(definition, **ENGINE)
    first.save("weights")

    second = netc.solver(kind(Path(definition).read_bytes()), kind(Path("weights").read_bytes()), **ENGINE)
    second.save("again")

    assert Path("again").read_bytes() == Path("weights").read_bytes()


def test_threads_may_share_a_detector():
    write_data()
    solver = netc.solver(write_cfg(DETECTOR.replace("batch_normalize=1", "")), **ENGINE)
    detector = Detector(solver.net(), thresh=0, **ENGINE)
    files = [path.read_bytes() for path in Path("pictures").glob("*.png")] * 4

    def boxes(file):
        return detector(pictures.read(file)).boxes

    with ThreadPoolExecutor(4) as threads:
        for together, alone in zip(threads.map(boxes, files), map(boxes, files), strict=True):
            assert alone.size
            assert_array_equal(together, alone)
