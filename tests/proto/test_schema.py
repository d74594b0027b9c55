import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from netc.proto import schema
from netc.proto.generate import generate


@pytest.mark.parametrize("name", ["schema.binpb", "schema.pyi"])
def test_the_generated_files_are_current(tmp_path, name):
    generate(tmp_path)

    committed = Path(schema.__file__).with_name(name)
    assert committed.read_bytes() == (tmp_path / name).read_bytes(), "run python -m netc.proto.generate"


@pytest.mark.parametrize("imports", ["caffe_pb2, netc.proto.schema", "netc.proto.schema, caffe_pb2"])
def test_another_tools_caffe_pb2_lives_in_the_same_process(tmp_path, imports):
    (tmp_path / "caffe.proto").write_text(
        'syntax = "proto2"; package caffe; message NetParameter { optional string name = 1; }'
    )
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", "caffe.proto"]
    subprocess.run(protoc, cwd=tmp_path, check=True)
    script = f"""
import {imports}
wire = caffe_pb2.NetParameter(name="theirs").SerializeToString()
print(netc.proto.schema.NetParameter.FromString(wire).name)
"""

    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "theirs\n"


def test_messages_can_be_pickled():
    net = schema.NetParameter(name="net", state=schema.NetState(phase=schema.TRAIN))

    assert pickle.loads(pickle.dumps(net)) == net
