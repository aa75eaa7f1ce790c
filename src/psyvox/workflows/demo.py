"""Synthesize a small corpus of voices in three overlapping classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from psyvox.corpus.reader import Corpus, read_corpus
from psyvox.dsp.synthesis import Voice, synthesize_running_speech
from psyvox.errors import ErrorCode, InputError, OutputError
from psyvox.io.audio.wav import encode_wav
from psyvox.io.tables.csv_writer import serialize_csv
from psyvox.utils.outputs import OutputWriter
from psyvox.utils.typing import StrPath

_SOURCE_MARKER = "psyvox demo synthesiser"
_TABLE_COLUMNS = ["path", "speaker", "sex", "task", "label", "source"]
_RECORDING_DURATION_S = 4
_PEAK_AMPLITUDE = 2**14
# Each class's shift in breathiness, intonation and articulation, in between-speaker SDs.
_CLASS_SHIFTS_SD = {"control": 0, "mild": 1.2, "strong": 2.4}
# Each task's intonation range, as a multiple of the speaker's.
_INTONATION_SCALES_BY_TASK = {"reading": 0.9, "interview": 1.15}


def write_demo_corpus(output_directory: StrPath, *, speakers: int = 60, seed: int = 0, overwrite: bool = False) -> Path:
    """Write a recording of two tasks for each synthetic speaker, and the table that lists them.

    From ``control`` through ``mild`` to ``strong``, the voices are on average breathier, more monotonous and less
    clearly articulated. The classes model no real condition.

    Parameters
    ----------
    output_directory : str or path
        Where ``recordings.csv`` and ``audio/`` are written. Unless ``overwrite`` is true, it must be new, empty or
        hold an earlier demo.
    speakers : int, default 60
        The number of speakers.
    seed : int, default 0
        The seed of the voices and their utterances.
    overwrite : bool, default False
        Whether to write into a directory that holds other files.

    Returns
    -------
    Path
        The path of the table.

    Raises
    ------
    OutputError
        If ``output_directory`` holds other files and ``overwrite`` is false, or a file cannot be written.

    Examples
    --------
    >>> import psyvox
    >>> table_path = psyvox.write_demo_corpus("psyvox-demo", speakers=6)
    >>> len(psyvox.read_corpus(table_path).table)
    12
    """
    directory = Path(output_directory)
    table_path = directory / "recordings.csv"
    is_earlier_demo = _is_demo_table(table_path)
    if any(directory.glob("[!.]*")) and not is_earlier_demo and not overwrite:
        raise OutputError(
            f"{directory} contains files that are not from a demo. Use a new or empty directory, or set `overwrite`.",
            code=ErrorCode.OUTPUT_EXISTS,
            parameter="output_directory",
        )
    writer = OutputWriter(command="demo", overwrite=overwrite)
    writer.check_paths([table_path])
    table, wav_contents = _synthesize_corpus(speakers, seed)
    audio_files = {directory / relative_path: content for relative_path, content in wav_contents.items()}
    writer.write_outputs({table_path: serialize_csv(table)} | audio_files)
    return table_path


def is_synthetic(corpus: Corpus) -> bool:
    """Return whether every row of a corpus comes from `write_demo_corpus`.

    Parameters
    ----------
    corpus : Corpus
        The corpus.

    Returns
    -------
    bool
    """
    return "source" in corpus.table and bool((corpus.table["source"] == _SOURCE_MARKER).all())


def _is_demo_table(path: Path) -> bool:
    try:
        return is_synthetic(read_corpus(path))
    except InputError:
        return False


def _synthesize_corpus(speaker_count: int, seed: int) -> tuple[pd.DataFrame, dict[str, bytes]]:
    """Return the table of recordings, and the content of each WAV file by its relative path."""
    rng = np.random.default_rng(seed)
    labels = list(_CLASS_SHIFTS_SD)
    table_rows = []
    wav_contents = {}
    for speaker_index in range(speaker_count):
        speaker_id = f"synthetic_{speaker_index + 1:02}"
        label = labels[speaker_index % len(labels)]
        is_female = speaker_index % 2 == 1
        voice = _draw_voice(rng, shift_sd=_CLASS_SHIFTS_SD[label], is_female=is_female)
        for task, intonation_scale in _INTONATION_SCALES_BY_TASK.items():
            task_voice = replace(voice, intonation_st=intonation_scale * voice.intonation_st)
            samples = synthesize_running_speech(task_voice, _RECORDING_DURATION_S, seed=int(rng.integers(2**32)))
            relative_path = f"audio/{speaker_id}_{task}.wav"
            wav_contents[relative_path] = encode_wav(samples, peak=_PEAK_AMPLITUDE)
            table_rows.append((relative_path, speaker_id, "F" if is_female else "M", task, label, _SOURCE_MARKER))
    return pd.DataFrame(table_rows, columns=_TABLE_COLUMNS), wav_contents


def _draw_voice(rng: np.random.Generator, *, shift_sd: float, is_female: bool) -> Voice:
    """Draw a voice whose log-normal intonation, breathiness and articulation are shifted by ``shift_sd``."""
    median_f0_hz = 205 if is_female else 120
    median_formant_scale = 1.15 if is_female else 1
    return Voice(
        f0_hz=median_f0_hz * np.exp(0.1 * rng.normal()),
        intonation_st=2.2 * np.exp(-0.3 * rng.normal(shift_sd)),
        jitter=rng.uniform(0.002, 0.006),
        shimmer=rng.uniform(0.02, 0.05),
        breath=0.06 * np.exp(0.5 * rng.normal(shift_sd)),
        open_quotient=rng.uniform(0.5, 0.7),
        formant_scale=median_formant_scale * np.exp(0.03 * rng.normal()),
        articulation=np.exp(-0.12 * rng.normal(shift_sd)),
    )
