import pytest

import netc
from netc.files import make_folder, reading, writing


def test_a_file_that_is_written_again_stays_private(tmp_path):
    (path := tmp_path / "net.onnx").touch(0o600)
    private = path.stat().st_mode

    with writing(path) as file:
        file.write(b"new")

    assert (path.read_bytes(), path.stat().st_mode) == (b"new", private)


@pytest.mark.parametrize("name", ["zero\0byte", "file/inside", "long" * 100])
@pytest.mark.parametrize("use", [make_folder, reading, writing])
def test_a_path_that_cannot_be_is_refused(use, name, tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(netc.Error), use(tmp_path / name):
        pass

    assert [path.name for path in tmp_path.iterdir()] == ["file"]
