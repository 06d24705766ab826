"""Exams: the points that a model earns, and whether it passes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medqa_pipeline.analysis.statistics import Array, share_interval
from medqa_pipeline.config.benchmarks import ExamSettings
from medqa_pipeline.core.errors import InputError
from medqa_pipeline.core.prompts import MAIN_DRAW
from medqa_pipeline.core.scores import Outcome
from medqa_pipeline.inputs.limits import STRATUM_VALUES
from medqa_pipeline.storage.database import Row

ITEM_COLUMNS = ("language", "pair_id", "cluster_id", "strata")
SCORE_COLUMNS = ("item", "condition", "draw", "rotation", "outcome", "judged_outcome", "value")
# A third of a point has no exact float, and must not cost a pass.
_ROUNDING = 1e-9


class _Paper(NamedTuple):
    """One exam in one language. `counted` are the places of the items that earn points.

    `shared` has the strata on which all its items agree. Its `language` is None if they are in several.
    """

    name: str
    language: str | None
    counted: Array
    shared: dict[str, str]


def exam_rows(exam: ExamSettings, items: pa.Table, scores: pa.Table) -> Iterator[Row]:
    """Yield the exam's rows of `metrics`, for each slice that is made of whole exams."""
    slices = _slices(exam, items)
    clusters = np.asarray(items["cluster_id"].combine_chunks().dictionary_encode().indices)
    scores = scores.filter((pc.field("draw") == MAIN_DRAW) & (pc.field("rotation") == 0))
    for condition in sorted(pc.unique(scores["condition"]).to_pylist()):
        own = scores.filter(pc.field("condition") == condition)
        is_wrong = np.asarray(pc.equal(pc.coalesce(own["judged_outcome"], own["outcome"]), Outcome.INCORRECT.value))
        values, places = np.full(items.num_rows, np.nan), np.asarray(own["item"])
        values[places] = own["value"].fill_null(np.nan)
        points = exam.right * values
        points[places[is_wrong & ~np.isnan(values[places])]] = exam.wrong
        for (language, name, value), papers in slices.items():
            where = {"condition": condition, "draw": MAIN_DRAW, "language": language, "slice": name}
            has_marks = name == (exam.by or "all")
            for figure in _figures(exam, papers, values, points, clusters, has_marks):
                yield where | {"slice_value": value} | figure


def _slices(exam: ExamSettings, items: pa.Table) -> dict[tuple[str, str, str], list[_Paper]]:
    """Return the papers of each slice, by language, stratum and value."""
    strata, languages = [dict(own) for own in items["strata"].to_pylist()], items["language"].to_pylist()
    if exam.by and not all(exam.by in own for own in strata):
        raise InputError(
            f"`exam.by` names {exam.by}, which is not a stratum of every question\n"
            "  Fill in that column, and list it in `strata`."
        )
    # Translations are the same exam again. Without them, an exam may have questions in several languages.
    is_translated = pc.count_distinct(items["pair_id"]).as_py() < items.num_rows
    members = defaultdict(list)
    for place, own in enumerate(strata):
        members[own[exam.by] if exam.by else "all", languages[place] if is_translated else None].append(place)
    papers = []
    for (name, _), places in members.items():
        spoken = {languages[place] for place in places}
        shared = dict(set.intersection(*(set(strata[place].items()) for place in places)))
        papers.append(
            _Paper(name, spoken.pop() if len(spoken) == 1 else None, np.array(places[: exam.questions]), shared)
        )
    whole = [
        name
        for name in strata[0]
        if all(name in paper.shared for paper in papers)
        and (name == exam.by or (exam.by and len({paper.shared[name] for paper in papers}) <= STRATUM_VALUES))
    ]
    slices = defaultdict(list)
    for paper in papers:
        for language in filter(None, ("all", paper.language)):
            for name, value in [("all", "all"), *((name, paper.shared[name]) for name in whole)]:
                slices[language, name, value].append(paper)
    return slices


def _figures(
    exam: ExamSettings, papers: list[_Paper], values: Array, points: Array, clusters: Array, has_marks: bool
) -> Iterator[Row]:
    counted = np.concatenate([paper.counted for paper in papers])
    decided = counted[~np.isnan(points[counted])]

    def figure(metric: str, value: float | None, bounds: Array | None = None) -> Row:
        low, high = (None, None) if bounds is None else map(float, bounds)
        about = {"n": len(decided), "coverage": len(decided) / len(counted)}
        return {"metric": metric, "value": value, "ci_low": low, "ci_high": high} | about

    # The interval of the points that one question earns.
    bounds, span = None, exam.right - exam.wrong
    if len(decided) and len({paper.name for paper in papers}) == 1:
        scaled = np.clip((points[decided] - exam.wrong) / span, 0, 1)
        bounds = exam.wrong + span * np.array(share_interval(scaled, clusters[decided]))
    questions = len(counted) / len(papers)
    if exam.is_in_points:
        # Points are a sum, so with values missing they would count our failures against the model.
        is_complete = len(decided) == len(counted)
        total = _average(exam, papers, [points[paper.counted].sum() for paper in papers]) if is_complete else None
        yield figure("exam_points", total, bounds * questions if is_complete and bounds is not None else None)
        yield figure("exam_max_points", _average(exam, papers, [exam.right * len(one.counted) for one in papers]))
    if exam.is_in_points and exam.by:
        begun = [paper for paper in papers if not np.isnan(values[paper.counted]).all()]
        yield figure("exam_accuracy", _average(exam, begun, [float(np.nanmean(values[p.counted])) for p in begun]))
    if not has_marks:
        return
    if (best := exam.best_humans.get(papers[0].name)) is not None:
        yield figure("best_humans_points", best)
    mark = exam.pass_mark.get(papers[0].name) if isinstance(exam.pass_mark, dict) else exam.pass_mark
    if mark is None:
        return
    is_share = mark < 1
    yield figure("pass_mark" if is_share else "pass_mark_points", mark)
    if is_share and bounds is not None:
        yield figure("pass_margin", float(points[decided].mean()) / exam.right - mark, bounds / exam.right - mark)
    needed = (mark * exam.right * questions if is_share else mark) * len(papers) - _ROUNDING
    least, most = (np.nan_to_num(points[counted], nan=each).sum() for each in (exam.wrong, exam.right))
    yield figure("exam_passed", 1.0 if least >= needed else 0.0 if most < needed else None)


def _average(exam: ExamSettings, papers: list[_Paper], figures: list[float]) -> float | None:
    """Return the mean over the papers, or with `averaged_by` the mean of its groups' means."""
    groups = defaultdict(list)
    for paper, figure in zip(papers, figures, strict=True):
        groups[paper.shared.get(exam.averaged_by or "")].append(figure)
    return float(np.mean([np.mean(own) for own in groups.values()])) if groups else None
