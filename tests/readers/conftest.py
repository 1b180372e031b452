import gzip

import pytest


@pytest.fixture
def save(tmp_path):
    """Write text to a file, byte for byte, compressed if the name ends in .gz."""

    def write(text, name="series.csv", encoding="utf-8"):
        content = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write
