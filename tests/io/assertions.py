"""Assertions shared by the tests of audio and annotation readers."""

import pytest

from psyvox import RecordingError


def expect_recording_error(code, quoted_value=""):
    """Return a context that must raise `RecordingError` with ``code``, and with ``quoted_value`` in its message."""
    return pytest.raises(RecordingError, check=lambda error: error.code == code and quoted_value in str(error))
