"""Render a result as one self-contained HTML page.

Templates are not type-checked, so they read only the keys of ``results.json`` and the plain values built here.
"""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import jinja2

from psyvox.features.sets import FEATURE_SETS, find_column_sets
from psyvox.features.speech_encoder import describe_encoder
from psyvox.reasons import ReasonCode
from psyvox.report.figures.longitudinal import build_longitudinal_figures
from psyvox.report.figures.pdd import render_pdd_figures
from psyvox.report.figures.rendering import RenderedImage
from psyvox.report.figures.study import render_study_figures
from psyvox.report.figures.vtln import render_vtln_figures
from psyvox.schemas.results import SettingsRecord
from psyvox.utils.categories import is_shareable_category
from psyvox.workflows.base_result import Result
from psyvox.workflows.longitudinal.result import FollowResult
from psyvox.workflows.replication.pdd import PddReplication
from psyvox.workflows.study.result import StudyResult

_STUDY_FIGURE_PATTERN = r"flow|(pair\d+-)?(estimate|predicted|roc|scores|calibration|candidates|effects|features)"
_PATH_SETTINGS = ("table", "test")


class Page(NamedTuple):
    """The definition of one job's report.

    Attributes
    ----------
    template_name : str
        The name of a file in ``templates``.
    build_figures : callable
        Takes the result and returns the template variable ``figures``.
    figure_name_pattern : str
        A regular expression that matches the name of every figure that the job may save as a file.
    build_context : callable or None
        Takes the result and returns the job's other template variables that are not in ``results.json``.
    """

    template_name: str
    build_figures: Callable[[Any], dict[str, Any]]
    figure_name_pattern: str
    build_context: Callable[[Any], dict[str, Any]] | None = None


def _build_study_context(result: StudyResult) -> dict[str, Any]:
    """Return, for each pair, the number of features that were tested and the note of its first effect."""
    return {
        "tested_feature_counts": [pair.feature_effects["p"].count() for pair in result.pairs],
        "first_effect_notes": [pair.feature_effects["note"].get(0) for pair in result.pairs],
    }


def _build_pdd_context(result: PddReplication) -> dict[str, Any]:
    """Return the description of Figure 1's recordings, and whether the high band was measured."""
    examples = [
        {"row": example.row, "label": example.label, "sex": example.sex, "start_s": example.start_s}
        for example in result.examples
    ]
    return {"examples": examples, "has_high_band": "high" in set(result.measures["band"])}


def _build_longitudinal_context(result: FollowResult) -> dict[str, Any]:
    """Return the number of visits after the baseline."""
    return {"follow_up_count": int(result.visits["number"].gt(1).sum())}


PAGES = {
    "study": Page("study.html", render_study_figures, _STUDY_FIGURE_PATTERN, _build_study_context),
    "replicate pdd": Page("pdd.html", render_pdd_figures, "spectrograms", _build_pdd_context),
    "replicate vtln": Page("vtln.html", render_vtln_figures, "spectra"),
    "follow": Page("follow.html", build_longitudinal_figures, "", _build_longitudinal_context),
}


def render_report(result: Result) -> tuple[bytes, dict[str, RenderedImage]]:
    """Render the report of a job.

    Parameters
    ----------
    result : Result
        The return value of a job in `PAGES`.

    Returns
    -------
    report : bytes
        The HTML page in UTF-8.
    svg_figures : dict of str to RenderedImage
        The figures that can be saved as files, by file name without the suffix.
    """
    page = PAGES[result.job]
    figures = page.build_figures(result)
    svg_figures = {
        name: figure
        for name, figure in figures.items()
        if isinstance(figure, RenderedImage) and figure.mime_subtype != "png"
    }
    context = result.to_dict() | _build_common_context(result)
    if page.build_context:
        context |= page.build_context(result)
    return render_template(page.template_name, **context, figures=figures), svg_figures


def render_template(template_name: str, /, **context: object) -> bytes:
    """Render a template with every value escaped.

    Parameters
    ----------
    template_name : str
        The name of a file in ``templates``.
    **context
        The template's variables.

    Returns
    -------
    bytes
        The page in UTF-8.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("psyvox.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["compute_csp_hash"] = _compute_csp_hash
    environment.filters["group_by_reason"] = _group_by_reason
    environment.filters["pool_private_categories"] = _pool_private_categories
    environment.tests["shareable_category"] = is_shareable_category
    environment.tests["split_set_column"] = _is_split_set_column
    return environment.get_template(template_name).render(context).encode(errors="backslashreplace")


def _build_common_context(result: Result) -> dict[str, Any]:
    """Return the variables of ``result.html``. ``band_limit_hz`` is None unless the band ends below Nyquist."""
    band = result.analysis_settings.band if result.analysis_settings else None
    return {
        "shareable_settings": _remove_file_names(result.settings),
        "is_telephone_band": band is not None and band.is_telephone,
        "band_limit_hz": band.high_hz if band and band.is_limited else None,
    }


def _is_split_set_column(column: str) -> bool:
    """Return whether ``column`` belongs to a set that is split into groups, which are too wide to list in full."""
    return any(FEATURE_SETS[set_name].split_columns for set_name in find_column_sets([column]).values())


def _remove_file_names(settings: SettingsRecord) -> dict[str, Any]:
    shareable_settings = {name: value for name, value in settings.items() if name not in _PATH_SETTINGS}
    if encoder := settings.get("encoder"):
        shareable_settings["encoder"] = describe_encoder(encoder)
    return shareable_settings


def _group_by_reason(exclusions: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    exclusions_by_reason = defaultdict(list)
    for exclusion in exclusions:
        exclusions_by_reason[ReasonCode(exclusion["code"]).label].append(exclusion)
    return exclusions_by_reason


def _pool_private_categories(groups: list[dict[str, Any]], column: str) -> list[Counter[str]]:
    """Return each group's speaker counts by category of ``column``, with those that may identify a speaker pooled."""
    total_counts: Counter[str] = Counter()
    for group in groups:
        total_counts.update(group["counts"][column])
    pooled_counts_by_group = []
    for group in groups:
        pooled_counts: Counter[str] = Counter()
        for value, count in group["counts"][column].items():
            # The categories of an audio property, such as the codec, are not the user's text.
            is_shareable = column.startswith("audio.") or is_shareable_category(value, total_counts[value])
            pooled_counts[value if is_shareable else "(other)"] += count
        pooled_counts_by_group.append(pooled_counts)
    return pooled_counts_by_group


def _compute_csp_hash(script: str) -> str:
    """Return the Content Security Policy hash source that allows only ``script``."""
    digest = hashlib.sha256(script.encode()).digest()
    return "sha256-" + base64.b64encode(digest).decode()
