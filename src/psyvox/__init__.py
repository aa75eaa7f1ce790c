"""Research on depression and suicide risk in the voice. For research only: psyvox gives no diagnosis."""

# Each name is imported on first use, so that `psyvox --help` loads no NumPy.
lazy from psyvox.analysis.api import analyze
lazy from psyvox.analysis.recording import Analysis, Track
lazy from psyvox.analysis.voiced_frames import VoicedFrames
lazy from psyvox.corpus.reader import read_corpus
lazy from psyvox.errors import InputError, OutputError, PsyvoxError, RecordingError
lazy from psyvox.extraction.api import extract
lazy from psyvox.extraction.track_export import track_table, write_tracks
lazy from psyvox.extraction.transformer import FeatureExtractor
lazy from psyvox.extraction.voiced_frames import extract_frames
lazy from psyvox.models.vtln.classifier import GMMClassifier
lazy from psyvox.models.vtln.transformer import VTLN
lazy from psyvox.report.inspection import write_inspection
lazy from psyvox.report.writers import write_report, write_study
lazy from psyvox.stats.anova import mixed_anova
lazy from psyvox.utils.progress import ProgressEvent
lazy from psyvox.workflows.check.api import CheckResult, check
lazy from psyvox.workflows.demo import write_demo_corpus
lazy from psyvox.workflows.longitudinal.api import follow
lazy from psyvox.workflows.longitudinal.result import FollowResult
lazy from psyvox.workflows.prediction.model_file import TrainedModel, load_model
lazy from psyvox.workflows.prediction.scoring import predict
lazy from psyvox.workflows.prediction.training import train
lazy from psyvox.workflows.replication.pdd import PddReplication, replicate_pdd
lazy from psyvox.workflows.replication.vtln import VtlnReplication, replicate_vtln
lazy from psyvox.workflows.study.api import study
lazy from psyvox.workflows.study.result import StudyResult

__version__ = "0.1.0"

__all__ = [
    "VTLN",
    "Analysis",
    "CheckResult",
    "FeatureExtractor",
    "FollowResult",
    "GMMClassifier",
    "InputError",
    "OutputError",
    "PddReplication",
    "ProgressEvent",
    "PsyvoxError",
    "RecordingError",
    "StudyResult",
    "Track",
    "TrainedModel",
    "VoicedFrames",
    "VtlnReplication",
    "analyze",
    "check",
    "extract",
    "extract_frames",
    "follow",
    "load_model",
    "mixed_anova",
    "predict",
    "read_corpus",
    "replicate_pdd",
    "replicate_vtln",
    "study",
    "track_table",
    "train",
    "write_demo_corpus",
    "write_inspection",
    "write_report",
    "write_study",
    "write_tracks",
]
