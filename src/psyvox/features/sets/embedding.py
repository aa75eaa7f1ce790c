"""Each layer of a pretrained speech encoder, averaged over the frames of speech. It is an extra, and not a default."""

from itertools import groupby

import numpy as np

from psyvox.analysis.recording import Analysis
from psyvox.analysis.settings import AnalysisSettings
from psyvox.dsp.core.frames import SAMPLE_RATE_HZ, dilate_mask, mark_frames_within_spans, split_into_hops
from psyvox.features.base import FeatureSet, FeatureValues, Requirement
from psyvox.features.speech_encoder import DEFAULT_ENCODER, load_encoder

_TARGET_SPEECH_RMS = 0.05
_MARGIN_FRAME_COUNT = 15


def _split_columns_by_layer(columns: list[str]) -> dict[str, list[str]]:
    """Return the columns of each layer. One layer is as wide as all other sets together, and would dominate them."""
    columns_by_layer = groupby(columns, _parse_layer_index)
    return {f"embedding layer {layer_index}": list(layer_columns) for layer_index, layer_columns in columns_by_layer}


def _parse_layer_index(column: str) -> int:
    """Return the layer of a column: 2 for ``embedding.l02.d0000``."""
    layer_field = column.split(".")[1]
    return int(layer_field[1:])


def _list_features(settings: AnalysisSettings) -> list[str]:
    layer_count, hidden_size = load_encoder(settings.encoder or DEFAULT_ENCODER).shape
    return [
        f"l{layer_index:02}.d{unit_index:04}" for layer_index in range(layer_count) for unit_index in range(hidden_size)
    ]


def _measure_features(analysis: Analysis) -> FeatureValues:
    hop_samples = split_into_hops(analysis.samples)
    frame_count = len(hop_samples)
    speech_mask = np.bincount(analysis.speech_frame_indices, minlength=frame_count)[:frame_count] > 0
    turn_sample_indices = np.rint(analysis.turns_s * SAMPLE_RATE_HZ).astype(int)
    turn_mask = mark_frames_within_spans(turn_sample_indices, frame_count)
    input_mask = dilate_mask(speech_mask, _MARGIN_FRAME_COUNT) & turn_mask
    # Whisper is sensitive to gain, so every recording is normalised to the same speech level.
    gain = np.float32(_TARGET_SPEECH_RMS / np.sqrt(analysis.levels.speech_power))
    input_samples = hop_samples[input_mask].ravel() * gain
    encoder = load_encoder(analysis.settings.encoder or DEFAULT_ENCODER)
    layer_means = encoder.pool_hidden_states(input_samples, speech_mask[input_mask])
    values = layer_means.astype(np.float32).ravel().tolist()
    return dict(zip(_list_features(analysis.settings), values, strict=True))


FEATURE_SET = FeatureSet(
    {
        "l00.d0000": (
            "none",
            "Unit `d` of layer `l`, and so on for the model's others. Layer 0 is the first one's input",
        )
    },
    "The encoder's authors; for Whisper, Radford et al. (2023)",
    _measure_features,
    version=1,
    default=False,
    requires=(Requirement.ENCODER, Requirement.IN_PROCESS),
    libraries=("torch", "transformers"),
    list_features=_list_features,
    feature_pattern=r"l\d+\.d\d+",
    split_columns=_split_columns_by_layer,
)
