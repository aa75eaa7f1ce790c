"""Time psyvox beside its peers, and exit with 1 if a target is missed. Needs the extra ``bench``, and 4 GB of disk.

    python -m benchmarks.speed [FOLDER] [--only sets start] [--scale 0.1]

The inputs are cut from the speech in FOLDER, or else synthesised. All of it takes up to an hour.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

import psyvox
from benchmarks.speed.inputs import BenchmarkInputs, load_voices
from benchmarks.speed.tables import TABLE_GENERATORS, BoundedMetric


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("speech_directory", type=Path, nargs="?", metavar="folder")
    parser.add_argument(
        "--only", nargs="+", choices=TABLE_GENERATORS, default=TABLE_GENERATORS, help="which tables to make"
    )
    parser.add_argument("--scale", type=float, default=1, help="shrink the large inputs; the targets are for 1")
    args = parser.parse_args()
    has_missed_target = False
    with tempfile.TemporaryDirectory() as temporary_directory, threadpool_limits(1):
        os.environ["PSYVOX_CACHE_DIR"] = f"{temporary_directory}/cache"
        inputs = BenchmarkInputs(load_voices(args.speech_directory), Path(temporary_directory), args.scale)
        psyvox.extract(inputs.clip, cache=False)  # these two calls compile the kernels
        psyvox.study(inputs.write_corpus(12, 1, 3), jobs=1, cache=False)
        for name in args.only:
            print(f"\n{name}: {TABLE_GENERATORS[name].__doc__}\n")
            for row_index, row in enumerate(TABLE_GENERATORS[name](inputs)):
                print("|", " | ".join(map(str, row)), "|", flush=True)
                if row_index == 0:
                    print(f"{'| --- ' * len(row)}|", flush=True)
                has_missed_target |= any(isinstance(cell, BoundedMetric) and not cell.is_within_bounds for cell in row)
    return int(has_missed_target)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except psyvox.PsyvoxError as error:
        sys.exit(f"Error: {error}")
