"""Published nets, which belong to others and so lie beside the repository, with what they computed."""

import importlib.util
import sys
from functools import cache
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
ABSENT = "the published nets are not in ../shared"


def cases(pattern):
    """Parameters for the paths under ../shared that match, or one that skips if there are none."""
    found = [pytest.param(path, id=path.name) for path in sorted(SHARED.glob(pattern))]
    return found or [pytest.param(None, id="absent", marks=pytest.mark.skip(reason=ABSENT))]


@cache
def zoo():
    spec = importlib.util.spec_from_file_location("zoo", SHARED / "zoo" / "zoo.py")
    module = sys.modules["zoo"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
