"""Encode samples as a WAV file in memory."""

import io

import numpy as np
import scipy

from psyvox.dsp.core.frames import SAMPLE_RATE_HZ
from psyvox.utils.typing import FloatArray


def encode_wav(samples: FloatArray, *, peak: int) -> bytes:
    """Encode peak-normalized ``samples`` as 16-bit PCM.

    Parameters
    ----------
    samples : ndarray, shape (n_samples,)
        Mono samples at 16 kHz.
    peak : int
        The largest absolute value in the output, at most 32767.

    Returns
    -------
    bytes
        A complete WAV file.
    """
    input_peak = np.abs(samples).max() or 1
    pcm_samples = np.rint(samples / input_peak * peak).astype(np.int16)
    buffer = io.BytesIO()
    scipy.io.wavfile.write(buffer, SAMPLE_RATE_HZ, pcm_samples)
    return buffer.getvalue()
