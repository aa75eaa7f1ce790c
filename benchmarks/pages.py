"""Check that every kind of page opens offline in Chromium, with no console message and no request.

python -m benchmarks.pages FOLDER

FOLDER receives each page, with a 1366 x 768 screenshot and a PDF of it.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import psyvox
from benchmarks.audit import simulate_table_with_covariates

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def collect_browser_events(page_path: Path) -> list[str]:
    """Return the page's console messages and request URLs. No host resolves, so no request leaves the machine."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile_directory:
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr", "--window-size=1366,768"]
        options += [
            f"--user-data-dir={profile_directory}",
            f"--log-net-log={profile_directory}/net.json",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        options += [f"--screenshot={page_path.with_suffix('.png')}", f"--print-to-pdf={page_path.with_suffix('.pdf')}"]
        process = subprocess.run(
            [CHROMIUM_PATH, *options, page_path.absolute().as_uri()], capture_output=True, check=True, timeout=120
        )
        events = [
            event.get("params", {}) for event in json.loads(Path(profile_directory, "net.json").read_bytes())["events"]
        ]
    requests = [
        event["url"]
        for event in events
        if "url" in event and event.get("initiator", "not an origin") != "not an origin"
    ]
    return [line for line in process.stderr.decode(errors="replace").splitlines() if ":CONSOLE" in line] + requests


def write_pages(output_directory: Path, demo_table: Path, **options: object) -> list[Path]:
    """Write one page of each kind, from the demo corpus and from simulated tables, and return their paths."""
    rng = np.random.default_rng(0)
    rows = simulate_table_with_covariates(rng, 0.8, site_agreement=0.8)
    demo_corpus = psyvox.read_corpus(demo_table)
    rows = rows.assign(bdi=(20 + 5 * rows["x0"] + rng.normal(0, 4, len(rows))).round().clip(0, 63))
    split_rows = rows.assign(split=np.where(rows["speaker"] % 3, "train", "test"))
    visit_rows = rows.assign(visit=rows.groupby("speaker").cumcount(), task="reading")
    visit_rows["device"] = np.where((visit_rows["speaker"] % 9 == 1) & (visit_rows["visit"] > 1), "new phone", "phone")
    two_class_rows = pd.DataFrame(demo_corpus.table.assign(path=demo_corpus.resolve_audio_paths())).query(
        "label != 'mild'"
    )
    results = {
        "confounded": psyvox.study(rows, columns="x*", **options),
        "null": psyvox.study(simulate_table_with_covariates(rng, 0), columns="x*", **options),
        "tested": psyvox.study(split_rows, columns="x*", **options),
        "rating": psyvox.study(split_rows, columns="x*", target="bdi", regress=True, **options),
        "three": psyvox.study(demo_corpus, features="f0,voice_quality", **options),
        "follow": psyvox.follow(visit_rows, columns="x*"),
        "pdd": psyvox.replicate_pdd(two_class_rows, **options),
        "vtln": psyvox.replicate_vtln(two_class_rows, **options),
    }
    for name, result in results.items():
        psyvox.write_report(result, output_directory / f"{name}.html")
    psyvox.write_inspection(psyvox.analyze(demo_corpus.resolve_audio_paths()[0]), output_directory / "inspect.html")
    return [output_directory / f"{name}.html" for name in (*results, "inspect")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output_directory", type=Path, metavar="folder")
    output_directory = parser.parse_args().output_directory
    events_by_page = {
        page.name: collect_browser_events(page)
        for page in write_pages(output_directory, psyvox.write_demo_corpus(output_directory / "demo"))
    }
    print("\n".join(f"{name}: {events or 'clean'}" for name, events in events_by_page.items()))
    return 1 if any(events_by_page.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
