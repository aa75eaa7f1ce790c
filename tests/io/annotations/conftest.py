import pytest

from psyvox.io.annotations.segments import read_segments


@pytest.fixture
def read_turns(tmp_path):
    """Return a function that writes a segments file and returns the selected speaker's turns."""

    def write_and_read(text, speaker="", *, recording="interview", is_exact_name=False):
        path = tmp_path / "segments.txt"
        path.write_text(text, encoding="utf-8", newline="")
        return list(read_segments(path, recording=recording).select_turns(speaker, is_exact_name=is_exact_name)[0])

    return write_and_read
