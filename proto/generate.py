"""Compile schema.proto to schema.binpb and schema.pyi: `python -m netc.proto.generate`."""

import subprocess
import sys
from pathlib import Path

_HERE = Path(__file__).parent


def generate(folder: Path) -> None:
    outputs = [f"--descriptor_set_out={folder / 'schema.binpb'}", f"--pyi_out={folder}"]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={_HERE}"]
    subprocess.run([*protoc, *outputs, "schema.proto"], check=True)
    stubs = (folder / "schema_pb2.pyi").replace(folder / "schema.pyi")
    # protoc gives Mapping no type arguments.
    stubs.write_bytes(b"# mypy: disable-error-code=type-arg\n" + stubs.read_bytes())


if __name__ == "__main__":
    generate(_HERE)
