from tests.train.conftest import working_directory  # noqa: F401
