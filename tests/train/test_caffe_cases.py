"""Whole runs of `netc train`, against what real Caffe logged and wrote for them."""

import pytest

from tests.zoo.caffe_training import check_run
from tests.zoo.case import own_cases


@pytest.mark.parametrize("folder", own_cases("caffe-train/*"))
def test_a_run_matches_caffes(folder, backend, tmp_path):
    check_run(folder, tmp_path, "--backend", backend)
