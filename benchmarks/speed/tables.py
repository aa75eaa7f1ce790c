"""Timing tables. Each generator yields a header and then rows; a value with a target is a `BoundedMetric`."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import soxr

import psyvox
from benchmarks.speed import peers
from benchmarks.speed.clocks import profile_command, run_python, time_command, time_function
from benchmarks.speed.inputs import SAMPLE_RATE_HZ, BenchmarkInputs, simulate_correlated_features, write_wav
from psyvox.features.sets import DEFAULT_SETS
from psyvox.utils.jit import _LazyDispatcher

TableRows = Iterator[tuple]
_PDD_PAPER_FEATURES = "f0,pdd,pdd_dct"
_LLVM_ARITHMETIC = re.compile(
    r"= (?:fadd|fsub|fmul|fdiv|(?:tail )?call(?=.*@llvm.[su]m(?:in|ax).v))[a-z ]* (?:<(\d+) x )?(float|double|i\d+)"
)


class BoundedMetric(NamedTuple):
    """A measured value, and the bounds within which it meets its target."""

    value: float
    unit: str
    min_value: float = -np.inf
    max_value: float = np.inf

    @property
    def is_within_bounds(self) -> bool:
        return self.min_value <= self.value <= self.max_value

    def __str__(self) -> str:
        return f"{self.value:.3g}{self.unit}{'' if self.is_within_bounds else ' **missed**'}"


def _list_files(source: Path) -> list[Path]:
    return psyvox.read_corpus(source).resolve_audio_paths()


def _get_sources(inputs: BenchmarkInputs) -> dict[str, Path]:
    return {
        "One 3 s clip": inputs.clip,
        f"{len(_list_files(inputs.low_pitch_directory))} x 3 s, low voices": inputs.low_pitch_directory,
        f"{len(_list_files(inputs.high_pitch_directory))} x 3 s, high voices": inputs.high_pitch_directory,
        f"{60 * inputs.scale:g} min interview": inputs.interview,
    }


def benchmark_feature_sets(inputs: BenchmarkInputs) -> TableRows:
    """Time extraction on one core: CPU seconds of the API / the command line, and the API's speedup over eGeMAPS."""
    sources = _get_sources(inputs)
    yield "Features", *sources
    peer_s = [time_function(partial(peers.extract_egemaps, _list_files(source))).cpu_s for source in sources.values()]
    yield "openSMILE's eGeMAPS", *(f"{time_s:.3g}" for time_s in peer_s)
    feature_selections = {"The PDD paper's": (_PDD_PAPER_FEATURES, 4), "All default": ("default", 2)}
    feature_selections |= {f"`{name}`": (name, 0) for name in DEFAULT_SETS}
    for name, (features, min_speedup) in feature_selections.items():
        options = "-o", inputs.directory / "out.csv", "--features", features, "--jobs", 1, "--no-cache"
        api_s = []
        command_s = []
        for source in sources.values():
            api_s.append(time_function(partial(psyvox.extract, source, features=features, jobs=1, cache=False)).cpu_s)
            command_s.append(time_command("extract", source, *options, budget_s=0).cpu_s)
        yield (
            name,
            *(
                f"{api_time_s:.3g} / {command_time_s:.3g}"
                for api_time_s, command_time_s in zip(api_s, command_s, strict=True)
            ),
        )
        if min_speedup:
            yield (
                "... against eGeMAPS",
                *(
                    BoundedMetric(peer_time_s / api_time_s, "x", min_speedup)
                    for peer_time_s, api_time_s in zip(peer_s, api_s, strict=True)
                ),
            )


def benchmark_praat(inputs: BenchmarkInputs) -> TableRows:
    """Compute Praat's CPU time over psyvox's, file reading included. Inputs are truncated, because Praat is slow."""
    interview_path = write_wav(inputs.directory / "long.wav", psyvox.analyze(inputs.interview, end_s=180).samples / 3)
    sources = {"One 3 s clip": [inputs.clip], "3 min interview": [interview_path]}
    for name, directory in {"low": inputs.low_pitch_directory, "high": inputs.high_pitch_directory}.items():
        sources[f"50 x 3 s, {name} voices"] = sorted(_list_files(directory))[:50]
    yield "Measure", *sources
    for name, run_psyvox, run_praat, min_speedup in [
        ("Pitch", lambda paths: [psyvox.analyze(path).pitch for path in paths], peers.track_praat_pitch, 2),
        ("Formants", lambda paths: [psyvox.analyze(path).formants for path in paths], peers.track_praat_formants, 2),
        (
            "Jitter, shimmer, HNR and CPPS",
            partial(psyvox.extract, features="voice_quality", jobs=1, cache=False),
            peers.measure_praat_voice_quality,
            30,
        ),
    ]:
        peer_s = [
            time_function(lambda paths=paths, job=run_praat: list(map(job, paths))).cpu_s for paths in sources.values()
        ]
        psyvox_s = [time_function(partial(run_psyvox, paths)).cpu_s for paths in sources.values()]
        yield (
            name,
            *(
                BoundedMetric(peer_time_s / psyvox_time_s, "x", min_speedup)
                for peer_time_s, psyvox_time_s in zip(peer_s, psyvox_s, strict=True)
            ),
        )


def benchmark_parallel_jobs(inputs: BenchmarkInputs) -> TableRows:
    """Measure the wall time of extracting all default features with one job and with two."""
    yield "Input", "Through", "One job, s", "Two, s", "Gain"
    sources = {
        "short files": [inputs.low_pitch_directory, inputs.high_pitch_directory],
        "of 45 s": [inputs.write_corpus(_scale_speaker_count(inputs), 1, 45)],
    }
    for name, directories in sources.items():
        files = [file for directory in directories for file in _list_files(directory)]
        output_path = inputs.directory / "out.csv"
        for interface, time_extraction in {
            "API": lambda job_count, files=files: time_function(
                partial(psyvox.extract, files, jobs=job_count, cache=False)
            ),
            "command": lambda job_count, directories=directories, output_path=output_path: time_command(
                "extract", *directories, "-o", output_path, "-j", job_count, "--no-cache"
            ),
        }.items():
            serial_s, parallel_s = (time_extraction(job_count).wall_s for job_count in (1, 2))
            yield (
                f"{len(files)} {name}",
                interface,
                f"{serial_s:.1f}",
                f"{parallel_s:.1f}",
                BoundedMetric(serial_s / parallel_s, "x", 1.8),
            )


def benchmark_search(inputs: BenchmarkInputs) -> TableRows:
    """Measure CPU seconds. psyvox's are for a whole study, whose bias correction triples the number of fits."""
    yield "Speakers", "Recordings", "Features", "psyvox", "`GridSearchCV`", "Gain"
    for speaker_count, recordings_per_speaker, feature_count in [
        (40, 1, 20),
        (160, 3, 250),
        (round(1000 * inputs.scale), 1, 88),
    ]:
        table = simulate_correlated_features(
            speaker_count, feature_count, recordings_per_speaker=recordings_per_speaker
        )
        run_study = partial(psyvox.study, table, columns="x*", jobs=1)
        folds = run_study().predictions.filter(like="fold_").to_numpy(int).T
        psyvox_s = time_function(run_study).cpu_s
        peer_s = time_function(
            partial(peers.run_grid_search, table.filter(like="x").to_numpy(), table["label"], folds)
        ).cpu_s
        yield (
            speaker_count,
            len(table),
            feature_count,
            f"{psyvox_s:.1f}",
            f"{peer_s:.1f}",
            BoundedMetric(peer_s / psyvox_s, "x", 3),
        )


def benchmark_study(inputs: BenchmarkInputs) -> TableRows:
    """Time `psyvox study` with default options and an empty cache, against eGeMAPS extraction alone."""
    yield "Speakers", "Recordings", "By the clock, s", "CPU, s", "eGeMAPS' CPU, s", "Share"
    for recordings_per_speaker, length_s in [(1, 45), (4, 11.25), (10, 4.5)]:
        speaker_count = _scale_speaker_count(inputs)
        directory = inputs.write_corpus(speaker_count, recordings_per_speaker, length_s)
        time_command("cache", "--clear", budget_s=0)
        usage = profile_command("study", directory, "-o", inputs.directory / "study")
        peer_s = time_function(partial(peers.extract_egemaps, _list_files(directory))).cpu_s
        time_cells = (f"{time_s:.0f}" for time_s in (usage.wall_s, usage.cpu_s, peer_s))
        yield (
            speaker_count,
            f"{speaker_count * recordings_per_speaker} x {length_s} s",
            *time_cells,
            BoundedMetric(usage.cpu_s / peer_s, "", max_value=1),
        )


def benchmark_feature_table(inputs: BenchmarkInputs) -> TableRows:
    """Measure the wall time of `psyvox study --columns`, and the total memory of the command and its workers."""
    yield "Speakers", "Recordings", "Features", "Time", "Memory"
    for recordings_per_speaker, feature_count in [(1, 88), (3, 450)]:
        speaker_count = round(2000 * inputs.scale)
        rows = simulate_correlated_features(speaker_count, feature_count, recordings_per_speaker=recordings_per_speaker)
        path = inputs.directory / "table.csv"
        rows.to_csv(path, index=False)
        usage = profile_command("study", path, "--columns", "x*", "-o", inputs.directory / "study")
        yield (
            speaker_count,
            len(rows),
            feature_count,
            BoundedMetric(usage.wall_s, " s", max_value=600),
            BoundedMetric(usage.peak_gb, " GB", max_value=4),
        )


def benchmark_startup(inputs: BenchmarkInputs) -> TableRows:
    """Measure the wall time of new processes."""
    yield "Process", "Seconds", "Against eGeMAPS'"
    peer_s = time_function(partial(run_python, "-c", peers.EGEMAPS_SCRIPT, inputs.clip), budget_s=4).wall_s
    yield "Python that runs eGeMAPS on a 3 s clip", f"{peer_s:.2f}", ""
    extract_arguments = "extract", inputs.clip, "-o", inputs.directory / "out.csv", "--no-cache"
    for name, arguments, max_value in [
        ("`psyvox --help`", ["--help"], 0.5),
        ("`psyvox extract` of that clip", extract_arguments, 2),
    ]:
        psyvox_s = time_command(*arguments, budget_s=4).wall_s
        yield name, f"{psyvox_s:.2f}", BoundedMetric(psyvox_s / peer_s, "x", max_value=max_value)
    for name, arguments in [("extract", extract_arguments), ("demo", ("demo", "-o", inputs.directory / "demo"))]:
        empty_cache_directory = str(inputs.directory / f"first {name}")
        psyvox_s = time_function(
            partial(run_python, "-m", "psyvox", *arguments, PSYVOX_CACHE_DIR=empty_cache_directory), budget_s=0
        ).wall_s
        yield f"The first `psyvox {name}`, which compiles", BoundedMetric(psyvox_s, "", max_value=45), ""


def benchmark_commands(inputs: BenchmarkInputs) -> TableRows:
    """Measure uncached wall seconds of the other jobs: the API / the command line, which also writes files."""
    yield "Job", "Input", "Seconds"
    output_path = inputs.directory / "out"
    model_path = inputs.directory / "model.psyvox"
    speaker_count = _scale_speaker_count(inputs, 200)
    short_corpus = inputs.write_corpus(speaker_count, 5, 3)
    sources = _get_sources(inputs)
    prediction_sources = {name: source for name, source in sources.items() if source.is_file()} | {
        f"{5 * speaker_count} x 3 s": short_corpus
    }

    def time_job(job: str, name: str, function: object, *arguments: object) -> tuple:
        subcommand = job.split()
        cache_flags = () if job == "inspect" else ("--no-cache",)
        command_s = time_command(*subcommand, *arguments, *cache_flags, budget_s=0).wall_s
        return f"`{job}`", name, f"{time_function(function).wall_s:.3g} / {command_s:.3g}"

    for job in ("study", "train", "follow"):
        run_job = partial(getattr(psyvox, job), short_corpus, cache=False)
        yield time_job(
            job,
            f"{5 * speaker_count} x 3 s",
            run_job,
            short_corpus,
            "-o",
            model_path if job == "train" else output_path / job,
        )
    for name, source in prediction_sources.items():
        yield time_job("check", name, partial(psyvox.check, source, cache=False), source)
        if source != inputs.interview:  # a model of short files gives it no score
            run_job = partial(psyvox.predict, model_path, source, cache=False)
            yield time_job("predict", name, run_job, model_path, source, "-o", output_path / "scores.csv")
        if source.is_file():
            page_path = output_path / "page.html"
            run_job = partial(
                lambda file, page_path: psyvox.write_inspection(psyvox.analyze(file), page_path), source, page_path
            )
            yield time_job("inspect", name, run_job, source, "-o", page_path)
    corpus_shapes = {"vtln": (30, 1, 30), "pdd": (_scale_speaker_count(inputs, 100), 2, 30)}  # as in each paper
    for paper, shape in corpus_shapes.items():
        directory = inputs.write_corpus(*shape, class_count=3 if paper == "vtln" else 2)
        run_job = partial(getattr(psyvox, f"replicate_{paper}"), directory, cache=False)
        yield time_job(
            f"replicate {paper}", f"{shape[0] * shape[1]} x 30 s", run_job, directory, "-o", output_path / paper
        )


def benchmark_memory(inputs: BenchmarkInputs) -> TableRows:
    """Measure the wall time and memory of `psyvox extract` for all default sets, then its time from the cache."""
    yield "Input", "Time, s", "Memory, GB", "From the cache, s"
    samples = np.concatenate(inputs.voices)[: 600 * SAMPLE_RATE_HZ]
    stereo_samples = soxr.resample(np.c_[samples, 0.6 * np.roll(samples, 3)], SAMPLE_RATE_HZ, 44100)

    def profile_extraction(name: str, source: Path) -> tuple:
        time_command("cache", "--clear", budget_s=0)
        os.sync()  # so that flushing the input to disk does not overlap the first run
        cold_usage, cached_usage = (
            profile_command("extract", source, "-o", inputs.directory / "out.csv") for _ in range(2)
        )
        return name, f"{cold_usage.wall_s:.0f}", f"{cold_usage.peak_gb:.2f}", f"{cached_usage.wall_s:.1f}"

    for hours in (inputs.scale, 3 * inputs.scale):
        path = write_wav(inputs.directory / "stereo.wav", stereo_samples, 44100, round(hours * 3600 * 44100))
        yield profile_extraction(f"{hours:g} h of 44.1 kHz stereo", path)
        path.unlink()
    file_count = round(10_000 * inputs.scale)
    yield profile_extraction(f"{file_count} x 3 s", inputs.write_short_files("many", inputs.voices, file_count))


def benchmark_vectorization(inputs: BenchmarkInputs) -> TableRows:
    """Count the LLVM arithmetic instructions of each kernel that takes over 1% of a study's kernel time."""
    yield "Kernel", "Share of the time", "Vector operations", "Scalar", "Widest vector, bits"
    time_s_by_kernel = Counter()
    call_kernel = _LazyDispatcher.__call__

    def call_with_timing(kernel: _LazyDispatcher, *arguments: object, **options: object) -> object:
        start_s = time.perf_counter()
        result = call_kernel(kernel, *arguments, **options)
        time_s_by_kernel[kernel] += time.perf_counter() - start_s
        return result

    with mock.patch.object(_LazyDispatcher, "__call__", call_with_timing):
        psyvox.study(inputs.write_corpus(_scale_speaker_count(inputs), 2, 10), jobs=1, cache=False)
    for kernel, kernel_s in takewhile(
        lambda item: item[1] > time_s_by_kernel.total() / 100, time_s_by_kernel.most_common()
    ):
        dispatcher = kernel._create_dispatcher(keep=False)  # cached code has no LLVM IR
        signature = kernel._dispatcher.fingerprints[0]
        dispatcher.compile(signature)
        operations = _LLVM_ARITHMETIC.findall(dispatcher.inspect_llvm(signature))
        vector_widths = [
            int(lane_count) * int({"float": 32, "double": 64}.get(element_type) or element_type[1:])
            for lane_count, element_type in operations
            if lane_count
        ]
        name = f"{kernel._function.__module__.removeprefix('psyvox.')}.{kernel._function.__name__}"
        yield (
            f"`{name}`",
            f"{kernel_s / time_s_by_kernel.total():.0%}",
            len(vector_widths),
            len(operations) - len(vector_widths),
            max(vector_widths, default=""),
        )


def _scale_speaker_count(inputs: BenchmarkInputs, full_count: int = 160) -> int:
    return max(round(full_count * inputs.scale), 12)


TABLE_GENERATORS = {
    "sets": benchmark_feature_sets,
    "praat": benchmark_praat,
    "jobs": benchmark_parallel_jobs,
    "search": benchmark_search,
    "study": benchmark_study,
    "table": benchmark_feature_table,
    "start": benchmark_startup,
    "commands": benchmark_commands,
    "memory": benchmark_memory,
    "vectors": benchmark_vectorization,
}
