"""A pretrained speech encoder from Hugging Face. Only loading one imports torch. See docs/embeddings.md."""

import hashlib
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
lazy import torch
lazy import transformers

from psyvox.dsp.core.frames import HOP_SAMPLES, SAMPLE_RATE_HZ
from psyvox.errors import ErrorCode, InputError
from psyvox.utils.typing import BoolArray, FloatArray

DEFAULT_ENCODER = "openai/whisper-base"

_DEFAULT_WINDOW_FRAME_COUNT = 1000  # for a model that accepts any input length
_FINGERPRINT_WEIGHT_COUNT = 8  # per parameter tensor
_UNUSED_WEIGHT_PATTERNS = ("masked_spec_embed", "decoder.")
_HUB_NAME_PATTERN = r"\w[\w.-]*(/[\w.-]+)?"


@dataclass(frozen=True)
class SpeechEncoder:
    """A loaded speech encoder.

    Attributes
    ----------
    feature_extractor : transformers.FeatureExtractionMixin
        Converts samples to the model's input.
    model : transformers.PreTrainedModel
        In evaluation mode, on an accelerator if one is available.
    revision : str
        A digest that changes whenever the model's files do.
    """

    feature_extractor: Any
    model: Any
    revision: str

    @property
    def shape(self) -> tuple[int, int]:
        """The number of layers, including the input to the first, and the hidden size."""
        return self.model.config.num_hidden_layers + 1, self.model.config.hidden_size

    @property
    def fingerprint(self) -> str:
        """A digest of the weights that is the same on every machine."""
        leading_weights = [
            tensor.flatten()[:_FINGERPRINT_WEIGHT_COUNT].tolist() for _, tensor in sorted(self.model.named_parameters())
        ]
        return hashlib.sha256(repr(leading_weights).encode()).hexdigest()

    def pool_hidden_states(self, samples: FloatArray, frame_mask: BoolArray) -> FloatArray:
        """Compute each layer's mean hidden state over the selected frames.

        A hidden state depends on its position and on the input length, so each chunk is tiled to one window length.

        Parameters
        ----------
        samples : ndarray, shape (n_samples,)
            At 16 kHz.
        frame_mask : ndarray of bool, shape (frames,)
            The 10 ms frames to average over.

        Returns
        -------
        ndarray, shape (layers, hidden_size)
        """
        state_sum = np.zeros(self.shape)
        window_sample_count = getattr(self.feature_extractor, "n_samples", 0)
        window_frame_count = window_sample_count // HOP_SAMPLES or _DEFAULT_WINDOW_FRAME_COUNT
        chunk_count = math.ceil(len(frame_mask) / window_frame_count)
        chunk_boundaries = np.linspace(0, len(frame_mask), chunk_count + 1).astype(int)
        for start_frame, stop_frame in pairwise(chunk_boundaries):
            chunk_mask = frame_mask[start_frame:stop_frame]
            if not chunk_mask.any():
                continue
            chunk_samples = samples[start_frame * HOP_SAMPLES : stop_frame * HOP_SAMPLES]
            window_samples = np.resize(chunk_samples, window_frame_count * HOP_SAMPLES)
            window_mask = np.resize(chunk_mask, window_frame_count)
            state_sum += chunk_mask.sum() * self._pool_window(window_samples, window_mask)
        return state_sum / frame_mask.sum()

    def _pool_window(self, window_samples: FloatArray, window_mask: BoolArray) -> FloatArray:
        """Return each layer's mean hidden state over the frames in ``window_mask``."""
        model_inputs = self.feature_extractor(window_samples, sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt")
        with torch.inference_mode():
            hidden_states = self.model(**model_inputs.to(self.model.device), output_hidden_states=True).hidden_states
            step_count = hidden_states[0].shape[1]
            step_indices = np.flatnonzero(window_mask) * step_count // len(window_mask)
            step_weights = np.bincount(step_indices, minlength=step_count) / len(step_indices)
            weight_tensor = torch.from_numpy(step_weights).to(hidden_states[0])
            layer_means = torch.stack([weight_tensor @ layer_states[0] for layer_states in hidden_states])
            return np.asarray(layer_means.cpu().numpy())


def describe_encoder(name: str) -> str:
    """Return a name of the encoder that a report may show.

    Parameters
    ----------
    name : str
        A model's name on the Hugging Face Hub, or a local directory.

    Returns
    -------
    str
        The Hub name, or a fixed phrase instead of a path.
    """
    is_hub_name = re.fullmatch(_HUB_NAME_PATTERN, name) and not Path(name).exists()
    return name if is_hub_name else "a local model"


def load_encoder(name: str) -> SpeechEncoder:
    """Load a speech encoder, without running any code that is distributed with it.

    Parameters
    ----------
    name : str
        A model's name on the Hugging Face Hub, or a local directory.

    Returns
    -------
    SpeechEncoder
        The most recent one is cached.

    Raises
    ------
    InputError
        If torch or transformers is not installed, or ``name`` is not a complete model of 16 kHz speech.
    """
    local_revision = _compute_revision(Path(name)) if Path(name).is_dir() else ""
    return _load_revision(name, local_revision)


@lru_cache(maxsize=1)
def _load_revision(name: str, local_revision: str) -> SpeechEncoder:
    try:
        dtype = torch.float32
        transformers_logging = transformers.utils.logging
    except ImportError as error:
        raise InputError(
            "The embedding set needs the extra [embedding]: pip install torch transformers",
            code=ErrorCode.MISSING_DEPENDENCY,
        ) from error
    previous_verbosity = transformers_logging.get_verbosity()
    # Suppress the warning about the weights of a task head, which is omitted deliberately.
    transformers_logging.set_verbosity_error()
    try:
        feature_extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        model, loading_info = transformers.AutoModel.from_pretrained(
            name, dtype=dtype, output_loading_info=True, trust_remote_code=False
        )
        model_directory = Path(transformers.utils.cached_file(name, "config.json")).parent
    except Exception as error:  # the Hub, the network and each weights format raise different exception types
        error_summary = str(error).strip().splitlines()[0]
        raise InputError(
            f"Cannot load the encoder {name!r}. Set `encoder` to a speech model's name on Hugging Face, such as "
            f"{DEFAULT_ENCODER}, or to the directory of a saved model. Cause: {error_summary}",
            code=ErrorCode.INVALID_ENCODER,
            parameter="encoder",
        ) from error
    finally:
        transformers_logging.set_verbosity(previous_verbosity)
    if getattr(feature_extractor, "sampling_rate", None) != SAMPLE_RATE_HZ:
        raise InputError(
            f"The encoder {name!r} does not accept 16 kHz speech. Set `encoder` to another, such as {DEFAULT_ENCODER}.",
            code=ErrorCode.INVALID_ENCODER,
            parameter="encoder",
        )
    missing_weight_names = [
        weight_name
        for weight_name in loading_info["missing_keys"]
        if not any(pattern in weight_name for pattern in _UNUSED_WEIGHT_PATTERNS)
    ]
    if missing_weight_names:
        raise InputError(
            f"The encoder {name!r} is missing weights, such as {min(missing_weight_names)}, which would be "
            "initialised randomly. Set `encoder` to a complete model.",
            code=ErrorCode.INVALID_ENCODER,
            parameter="encoder",
        )
    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    revision = local_revision or _compute_revision(model_directory)
    return SpeechEncoder(feature_extractor, model.to(device).eval(), revision)


def _compute_revision(model_directory: Path) -> str:
    """Return a digest of the directory's path and of its files' names, sizes and modification times."""
    file_stats = sorted(
        (path.name, path.stat().st_size, path.stat().st_mtime_ns)
        for path in model_directory.iterdir()
        if path.is_file()
    )
    directory_state = (str(model_directory.resolve()), file_stats)
    return hashlib.sha256(repr(directory_state).encode()).hexdigest()
