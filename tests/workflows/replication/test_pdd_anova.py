import numpy as np
import pandas as pd

from psyvox.notices import NoticeCode
from psyvox.reasons import ReasonCode
from psyvox.workflows.replication.pdd_anova import run_anovas

CLASSES = ("a", "b")
FRAME_COUNT = 200
MAX_PDD_BY_BAND = {"low": 0.2, "mid": 0.5, "high": 1}


def simulate_recordings(speaker_count=16):
    """Return metadata and frames in which the only effect is a lower f0 SD in female cases."""
    rng = np.random.default_rng(0)
    speaker_rows = [(f"s{index:02}", "FM"[index // 2 % 2], CLASSES[index % 2]) for index in range(speaker_count)]
    speakers = pd.DataFrame(speaker_rows, columns=["speaker", "sex", "label"])
    metadata = speakers.merge(pd.DataFrame({"task": ["read", "talk"]}), how="cross")
    frames = {}
    for recording in metadata.itertuples():
        f0_sd_hz = 5 if (recording.sex, recording.label) == ("F", "b") else 12
        frames[recording.Index] = {"f0.hz": rng.normal(150, f0_sd_hz, FRAME_COUNT)}
        for band, max_pdd_rad in MAX_PDD_BY_BAND.items():
            frames[recording.Index][f"pdd.{band}"] = rng.uniform(0, max_pdd_rad, FRAME_COUNT)
    return metadata, frames


def test_run_anovas_excludes_only_speaker_with_misspelled_task():
    metadata, frames = simulate_recordings()
    metadata.loc[0, "task"] = "raed"
    results = run_anovas(metadata, frames, CLASSES)
    (exclusion,) = results.exclusions
    assert (exclusion["speaker"], exclusion["code"]) == ("s00", ReasonCode.MISSING_TASK)
    assert "'read'" in exclusion["reason"]
    assert "status:task" in set(results.effects["effect"])
    notice_codes = [notice.code for notice in results.notices]
    assert notice_codes == [NoticeCode.ANOVA_RECORDINGS_EXCLUDED, NoticeCode.ANOVA_SPEAKERS_EXCLUDED]


def test_run_anovas_detects_only_simulated_effect():
    effects = run_anovas(*simulate_recordings(), CLASSES).effects
    significant_effects = effects.query("p_fdr < 0.01 and effect == 'status'")
    expected_effects = [["women", f"f0.{statistic}_hz"] for statistic in ("std", "min", "max")]
    assert significant_effects[["speakers", "measure"]].to_numpy().tolist() == expected_effects
    assert list(effects["p_fdr"].notna()) == list(effects["effect"].str.contains("status"))


def test_run_anovas_reports_exclusion_reasons():
    metadata, frames = simulate_recordings(24)
    metadata.loc[0, "label"] = "b"
    metadata.loc[[8, 9], "sex"] = ""
    frames[2]["f0.hz"][:100] /= 2
    frames[4]["f0.hz"][:100] *= 2
    frames[10]["f0.hz"][:60] *= 2  # 15% of the speaker's frames, which is under the limit
    results = run_anovas(metadata.drop(index=7), frames, CLASSES)
    assert [(exclusion["speaker"], exclusion["code"]) for exclusion in results.exclusions] == [
        ("s00", ReasonCode.SPEAKER_IN_BOTH_CLASSES),
        ("s01", ReasonCode.PITCH_OCTAVE_ERRORS),
        ("s02", ReasonCode.PITCH_OCTAVE_ERRORS),
        ("s03", ReasonCode.MISSING_TASK),
        ("s04", ReasonCode.NO_SEX),
    ]
    assert results.effects.groupby("speakers")["n_speakers"].max().to_dict() == {"men": 10, "women": 9}


def test_run_anovas_pools_frames_across_uncommon_tasks():
    metadata, frames = simulate_recordings()
    metadata["task"] = metadata["task"].mask(metadata.index > 9, "read")
    results = run_anovas(metadata, frames, CLASSES)
    assert results.notices[0].code == NoticeCode.ANOVA_TASKS_POOLED
    measure_row = results.measures.query("speaker == 's00' and measure == 'pdd.median' and band == 'mid'")
    assert measure_row["value"].item() == np.median([frames[0]["pdd.mid"], frames[1]["pdd.mid"]])
