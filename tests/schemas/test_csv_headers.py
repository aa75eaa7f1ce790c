"""The header of every CSV file. A column may be added; removing or renaming one needs a new format version."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from psyvox.cli import app
from tests.support import read_demo_rows

INPUT = "path speaker sex task label visit bdi"
AUDIO = " ".join(
    f"audio.{name}"
    for name in (
        "duration_s", "speech_s", "voiced_s", "lacking_s", "clipped_share", "crest_db", "speech_dbfs", "noise_dbfs",
        "snr_db", "bandwidth_hz", "telephone", "analysed_from_hz", "analysed_hz", "sample_rate_hz", "channels", "codec",
    )
)  # fmt: skip
PITCH = (
    "f0.mean_hz f0.std_hz f0.min_hz f0.max_hz f0.median_hz f0.range_st f0.iqr_st f0.std_st f0.slope_st_per_s "
    "f0.change_st_per_s"
)
FEATURES = f"{INPUT} status status_code missing psyvox_analysis {AUDIO} {PITCH}"
DETAILS = "kind code row path speaker reason"
EFFECTS = "feature effect low high p q differs n_speakers note pair"
SCORES = "score score_1 score_2 fold_1 fold_2 pair"  # The quick search has two repeats.

EXPECTED_HEADERS = {
    "extract table.csv --features f0 -j1 -o out/out.csv": {"out": FEATURES},
    "check table.csv -j1 -o out/out.csv": {"out": f"{INPUT} status status_code missing duplicate_of {AUDIO}"},
    "predict {model} table.csv -j1 -o out/out.csv": {"out": f"{INPUT} score status status_code"},
    "inspect {audio} -o out/out.csv": {
        "out": "time_s f0_hz voicing f1_hz f2_hz f3_hz f4_hz b1_hz b2_hz b3_hz b4_hz hnr_db cpps_db creak pause "
        "nucleus level_db pdd_all_rad pdd_low_rad pdd_mid_rad pdd_high_rad naq qoq h1_h2_db hrf_db "
        "slope_db_per_octave psp mdq peak_slope_db_per_octave"
    },
    "study table.csv --features f0 -j1 -o out": {
        "features": FEATURES,
        "effects": EFFECTS,
        "predictions": f"row path speaker split label is_case probability {SCORES}",
        "details": DETAILS,
    },
    "study table.csv --features f0 --target bdi --regress -j1 -o out": {
        "features": FEATURES,
        "effects": EFFECTS,
        "predictions": f"row path speaker split rating predicted {SCORES}",
        "details": DETAILS,
    },
    "follow table.csv --features f0 -j1 -o out": {
        "visits": f"speaker task visit number time n_recordings device_change rating {PITCH}",
        "changes": "speaker task visit device_change measure baseline value change noise_limit beyond_noise",
        "measures": "task measure n_pairs noise_limit noise_from icc correlation low high p n_speakers q follows note",
        "pseudonyms": "pseudonym speaker",
        "details": DETAILS,
    },
    "replicate pdd table.csv -j1 -o out": {
        "table1": "features task speakers auc low high classifier n_speakers n_recordings note",
        "anova": "speakers measure n_speakers effect ss df1 ss_error df2 F p pes ges gg_eps p_gg hf_eps p_hf "
        "mauchly_w mauchly_p p_fdr note",
        "measures": "speaker sex label task measure band value excluded",
        "details": DETAILS,
    },
    "replicate vtln table.csv -j1 -o out": {
        "table1": "method dependence sex mean sd n_speakers n_without_factor n_at_grid_end note",
        "table2": "method pair accuracy low high n_speakers note",
        "factors": "speaker sex method dependence factor",
        "predictions": "speaker label pair method score predicted",
        "details": DETAILS,
    },
}


@pytest.mark.parametrize("command", EXPECTED_HEADERS)
def test_command_writes_expected_headers(quick_search, demo_table, tmp_path, monkeypatch, request, command):
    monkeypatch.chdir(tmp_path)
    rows = read_demo_rows(demo_table, "control", "strong").drop(columns="source")
    rows.assign(task="reading", visit=rows.index % 2, bdi=rows.index // 2).to_csv("table.csv", index=False)
    paths = {"model": request.path.parents[1] / "data/format1/model.psyvox", "audio": rows["path"][0]}
    arguments = [argument.format_map(paths) for argument in command.split()]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    headers = {path.stem: " ".join(pd.read_csv(path, nrows=0)) for path in tmp_path.glob("out/*.csv")}
    assert headers == {name: f"{header} psyvox_format" for name, header in EXPECTED_HEADERS[command].items()}
