import pytest


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Write text or bytes to a scratch file, which the next call with its name replaces."""
    folder = tmp_path_factory.mktemp("tables")

    def write(content, name="table.txt"):
        path = folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
