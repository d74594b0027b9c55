import sys

import pytest

from netc import caffe
from netc.caffe import runtime
from netc.eager import layer


@pytest.fixture(autouse=True)
def fresh_process(tmp_path, monkeypatch):
    """What pycaffe and `netc python` keep for the whole process, as it is at the start of one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runtime, "_settings", runtime._Settings())
    monkeypatch.setattr(layer, "_allowed", set())
    caffe.set_random_seed(0)
    yield
    for name, module in [*sys.modules.items()]:
        if name.startswith("plugin:") or str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
