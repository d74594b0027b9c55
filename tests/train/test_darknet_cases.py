"""Five updates through `netc.solver`, against the losses, rates and weights that Darknet gave."""

import pytest

from tests.zoo.case import own_cases
from tests.zoo.darknet_training import check_updates


@pytest.mark.parametrize("folder", own_cases("darknet-train/*"))
def test_five_updates_match_darknets(folder, backend, tmp_path):
    check_updates(folder, backend, tmp_path)
