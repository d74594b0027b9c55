"""Lists of the names of classes."""

import pytest

import netc
from netc.vision.names import read_names


def test_names_as_people_save_them(tmp_path):
    (tmp_path / "names").write_bytes(b"\xef\xbb\xbfcat \r\n\r\nhot dog\r\n\r\n")
    assert read_names(tmp_path / "names", 2) == ["cat", "hot dog"]
    assert read_names(tmp_path / "names", 3) == ["cat", "", "hot dog"]
    with pytest.raises(netc.Error, match="2 names, but the net has 4 classes"):
        read_names(tmp_path / "names", 4)


def test_a_name_that_is_not_utf_8_is_placed(tmp_path):
    (tmp_path / "names").write_bytes("cat\rBär\r".encode("latin-1"))
    with pytest.warns(netc.InputWarning, match="names:2: .*not UTF-8"):
        assert read_names(tmp_path / "names", 2) == ["cat", "B?r"]
