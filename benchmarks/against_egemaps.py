"""Study a corpus twice with each seed: on psyvox's default features, and on openSMILE's eGeMAPS. Needs opensmile.

python benchmarks/against_egemaps.py TABLE [--seeds N] [--target COLUMN] [--positive VALUE] [--cutoff SCORE]
"""

import argparse
from pathlib import Path

import opensmile
import pandas as pd

import psyvox


def join_egemaps_features(table_path: Path) -> pd.DataFrame:
    """Return the table at ``table_path`` with the 88 eGeMAPS features as ``egemaps.*``."""
    corpus = psyvox.read_corpus(table_path)
    extractor = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    features = extractor.process_files(list(map(str, corpus.resolve_audio_paths()))).add_prefix("egemaps.")
    return corpus.table.join(features.set_axis(corpus.table.index))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--target", default="label")
    parser.add_argument("--positive")
    parser.add_argument("--cutoff", type=float)
    options = vars(parser.parse_args())
    table_path = options.pop("table")
    seed_count = options.pop("seeds")
    egemaps_table = join_egemaps_features(table_path)
    aucs = pd.DataFrame(
        {
            "psyvox": psyvox.study(table_path, seed=seed, **options).estimate.value,
            "eGeMAPS": psyvox.study(egemaps_table, columns="egemaps.*", seed=seed, **options).estimate.value,
        }
        for seed in range(seed_count)
    )
    print(pd.concat([aucs, aucs.agg(["mean"])]).round(3).to_string())
