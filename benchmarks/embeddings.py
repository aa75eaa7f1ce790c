"""Time an encoder on a corpus, and study its layers alone.

python benchmarks/embeddings.py TABLE POSITIVE ENCODER [ENCODER ...]
"""

import sys
import time

import psyvox
from psyvox.features.speech_encoder import load_encoder

if __name__ == "__main__":
    table_path, positive_class, *encoders = sys.argv[1:]
    psyvox.extract(table_path, features="f0")  # so that compiling is not timed
    for encoder in encoders:
        load_encoder(encoder)
        start_s = time.perf_counter()
        result = psyvox.study(table_path, positive=positive_class, features="embedding", encoder=encoder)
        estimate = result.estimate
        elapsed_s = time.perf_counter() - start_s
        print(
            f"| `{encoder}` | {estimate.value:.3f} ({estimate.low:.2f} to {estimate.high:.2f}) "
            f"| {result.candidates['features'][0].removeprefix('embedding layer ')} | {elapsed_s:.0f} s |",
            flush=True,
        )
