import pytest


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """A job's paths start from the working directory, so each test has its own."""
    monkeypatch.chdir(tmp_path)
