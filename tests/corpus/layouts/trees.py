"""Write a synthetic directory tree per layout, with its known defects. Return the expected (speaker, label) rows."""

from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd

from psyvox.dsp.synthesis import synthesize_running_speech
from tests.support import NATURAL_VOICE, format_daic_transcript, synthesize_interview, write_encoded_audio, write_wav

_SEED_COUNTER = count()


def _synthesize_utterance(f0_hz=140):
    return synthesize_running_speech(replace(NATURAL_VOICE, f0_hz=f0_hz), 1.2, seed=next(_SEED_COUNTER))


def _write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_avec2014_tree(root):
    visits = {"203_1": ("Training", 13), "203_2": ("Testing", 14), "310_1": ("Development", 30)}
    for visit, (partition, bdi_score) in visits.items():
        _write_text(root / f"labels/{partition}_DepressionLabels/{visit}_Depression.csv", f"{bdi_score}\n")
        for task in ("Freeform", "Northwind"):
            task_directory = root / partition / task
            task_directory.mkdir(parents=True)
            write_encoded_audio(
                task_directory / f"{visit}_{task}_video.mp4", _synthesize_utterance(), "aac", "mp4", 44100
            )
    write_encoded_audio(
        root / "Training/Freeform/203_1_Freeform_audio.mp4", _synthesize_utterance(), "aac", "mp4", 44100
    )
    return [("203", "control")] * 2 + [("203", "depressed")] * 2 + [("310", "depressed")] * 2


def write_daic_woz_tree(root, female_code="0"):
    """Session 321's transcript is late, 341's is early, and 362's has been corrected."""
    records = {"300": (2, 0, "F"), "321": (20, 1, "M"), "341": (7, 0, "F"), "362": (20, 1, "M"), "409": (10, 0, "F")}
    offsets_s = {"321": 3.84, "341": -6.19}
    padding_s = 7
    room_noise = 5e-5 * np.random.default_rng(0).standard_normal(padding_s * 16000)
    for speaker_id, (_, _, sex) in records.items():
        samples, turns = synthesize_interview(
            2, seed=next(_SEED_COUNTER) * 9, participant_hz=210 if sex == "F" else 135
        )
        write_wav(root / f"{speaker_id}_P/{speaker_id}_AUDIO.wav", np.r_[room_noise, samples, room_noise])
        transcript = format_daic_transcript(turns, padding_s + offsets_s.get(speaker_id, 0))
        _write_text(root / f"{speaker_id}_P/{speaker_id}_TRANSCRIPT.csv", transcript)
    sex_codes = {"F": female_code, "M": str(1 - int(female_code))}
    lines = [f"{speaker_id},{label},{score},{sex_codes[sex]}\n" for speaker_id, (score, label, sex) in records.items()]
    header = "Participant_ID,PHQ8_Binary,PHQ8_Score,Gender\n"
    _write_text(root / "train_split_Depression_AVEC2017.csv", header + "".join(lines[2:]))
    _write_text(root / "dev_split_Depression_AVEC2017.csv", header + lines[1])
    _write_text(root / "full_test_split.csv", header.replace("PHQ8", "PHQ") + lines[0])
    _write_text(root / "test_split_Depression_AVEC2017.csv", f"participant_ID,Gender\n300,{female_code}\n")
    return [(speaker_id, "depressed" if score >= 10 else "control") for speaker_id, (score, _, _) in records.items()]


def write_edaic_tree(root, session_numbers=(600, 601)):
    for number in session_numbers:
        samples, turns = synthesize_interview(2, seed=next(_SEED_COUNTER) * 9)
        write_wav(root / f"data/{number}_P/{number}_AUDIO.wav", samples)
        lines = [f'{start_s},{end_s},"well, yes",0.93\n' for start_s, end_s in turns]
        _write_text(
            root / f"data/{number}_P/{number}_Transcript.csv", "Start_Time,End_Time,Text,Confidence\n" + "".join(lines)
        )
    header = "Participant_ID,Gender,PHQ_Binary,PHQ_Score,PCL-C (PTSD),PTSD Severity\n"
    _write_text(root / "labels/train_split.csv", header + "600,female ,0,5,0,20\n")
    _write_text(root / "labels/test_split.csv", header + "601,female,0,11,0,30\n")
    return [("600", "control"), ("601", "depressed")]


def write_eatd_tree(root, speaker_scores=(("t_1", 42), ("t_2", 43), ("v_1", 50))):
    expected_rows = []
    for speaker_id, raw_score in speaker_scores:
        channel_gains = [1, 1] if speaker_id.startswith("t") else [1]
        for task in ("positive", "neutral", "negative"):
            for stem in (task, f"{task}_out"):
                write_wav(root / speaker_id / f"{stem}.wav", np.outer(_synthesize_utterance(), channel_gains))
            expected_rows.append((speaker_id, "depressed" if raw_score >= 43 else "control"))
        _write_text(root / speaker_id / "label.txt", f"{raw_score}.0")
        _write_text(root / speaker_id / "new_label.txt", f"{raw_score * 1.25}")
    return expected_rows


def write_androids_tree(root):
    groups_by_stem = {"01_CF56_1": "HC", "01_PF40_x": "PT"}
    for stem, group in groups_by_stem.items():
        write_wav(root / f"Reading-Task/audio/{group}/{stem}.wav", _synthesize_utterance(210))
        write_wav(
            root / f"Interview-Task/audio/{group}/{stem}.wav", synthesize_interview(2, seed=next(_SEED_COUNTER) * 9)[0]
        )
        write_wav(root / f"Interview-Task/audio_clip/{stem}/{stem}_1.wav", _synthesize_utterance())
    _write_text(root / "interview_timedata.csv", "01_CF56_1,2,4,6,8\n01_PF40_x,2.0,4.0,,\n")
    return [("01_C", "control"), ("01_P", "depressed")] * 2


def write_modma_tree(root):
    for speaker_id in ("02010004", "02020008"):
        for item in ("01", "29"):
            write_wav(root / speaker_id / f"{item}.wav", _synthesize_utterance())
    subject_columns = {"subject id": [2010004, 2020008], "type": ["MDD", "HC"], "gender": ["F", "M"], "PHQ-9": [12, 3]}
    pd.DataFrame(subject_columns).to_excel(root / "subjects_information_audio_lanzhou_2015.xlsx", index=False)
    return [("02010004", "depressed")] * 2 + [("02020008", "control")] * 2


TREE_WRITERS = {
    "androids": write_androids_tree,
    "avec2014": write_avec2014_tree,
    "daic_woz": write_daic_woz_tree,
    "eatd": write_eatd_tree,
    "edaic": write_edaic_tree,
    "modma": write_modma_tree,
}
