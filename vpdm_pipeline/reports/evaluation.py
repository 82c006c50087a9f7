"""The evaluation report: one offline page, and the items to check as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import polars as pl

from ..dataset.scored import load_scored
from ..dataset.split import Dataset
from ..evaluation import items as checking
from ..evaluation.assessment import BASELINE, Assessment
from ..evaluation.breakdown import DataShape, Groups, RowSample, breakdown
from ..evaluation.metrics import calibration
from ..lexicon.ranks import Ranks
from ..models.catalog import MODELS
from ..models.threads import pool
from ..monitoring.series import MONITORING_TABLE, SERIES, exported, whole_days
from ..pipeline.store import Facts
from ..spreadsheets import write_csv
from ..storage import read_json
from . import charts, flags, verdict
from .groups import Comparison, comparisons
from .monitoring import monitoring_section
from .night import Night
from .pages import from_simulator, render
from .vocabulary import vocabulary_section

REASONS_SHOWN = 5


class Written(TypedDict):
    simulated: bool
    worries: list[str]
    flagged: list[str]
    items_to_check: int


def write_report(night: Night, page: Path, items_file: Path) -> Written:
    board = {row["model"]: row for row in night.table("leaderboard", "leaderboard").collect().to_dicts()}
    lead = night["leaderboard"]["challenger"]
    models = {name: read_json(path / "facts.json") for name, path in night.models.items()}
    worries, alike = verdict.worries(night, board, models), verdict.alike(models)

    with pool() as threads:  # drawing takes only one core
        compared = threads.submit(_groups, night, lead)
        parts, data = _of_models(night, board, lead), _of_data(night, items_file)
        monitoring, vocabulary = _monitoring(night, page.with_name(MONITORING_TABLE)), vocabulary_section(night)
    groups = compared.result()
    urgent = [*flags.of_monitoring(night["daily_scores"].get("alerts", []), monitoring)]
    flagged = [*flags.of_groups(groups, lead), *flags.of_the_rest(data["items"], sorted(alike.keys() - {lead}))]

    html = render(
        "report.html",
        night=night,
        decision=verdict.decision(night["champion"]),
        worries=worries,
        urgent=urgent,
        flags=flagged,
        monitoring=monitoring,
        groups=groups,
        lead=lead,
        board=board,
        alike=alike,
        vocabulary=vocabulary,
        **parts,
        **data,
    )
    page.write_text(html, encoding="utf-8")
    return Written(
        simulated=data["simulated"],
        worries=worries,
        flagged=[text for text, _ in urgent + flagged],
        items_to_check=sum(map(len, data["items"].values())),
    )


def _of_models(night: Night, board: Mapping[str, Facts], lead: str) -> dict[str, Any]:
    return {
        "baseline": board[BASELINE],
        "descriptions": {name: MODELS[name].description for name in night.models},
        "comparison": _comparison(board, lead),
        "parts": _parts(night, RowSample.of(load_scored(night.assets["split"].folder)), [*board], lead),
    }


def _of_data(night: Night, items_file: Path) -> dict[str, Any]:
    dataset = Dataset.load(night.assets["split"].folder)
    shape, questions = DataShape.of(dataset), _questions(night) if "question" in dataset.rows.extra else []
    items, judged, unjudged = checking.items_to_check(dataset, _ranks(night, dataset.vocabulary.words), questions)
    write_csv(items.with_columns(pl.selectors.float().round(3)), items_file)
    return {
        "simulated": night.simulated or from_simulator(dataset.learners),
        "shape": shape,
        "outcomes_chart": charts.outcomes(shape.formats, shape.outcomes),
        "activity_chart": charts.histogram(shape.answers_per_learner, "Answers by one learner"),
        "set_aside": _set_aside(night),
        "items": {key: items.filter(finding=finding).to_dicts() for key, finding in checking.FINDINGS.items()},
        "items_judged": judged,
        "items_unjudged": unjudged,
        "has_questions": bool(questions),
        "items_file": items_file.name,
        "item_rules": checking,
    }


def _groups(night: Night, lead: str) -> list[Comparison]:
    scored, chance = load_scored(night.assets["split"].folder), Assessment.load(night.models[lead]).chance
    test_log = night.table("responses", "test") if scored.held_out else None
    return comparisons(scored, chance, night.table("filtered_responses", "kept"), test_log)


def _monitoring(night: Night, table: Path) -> dict[str, Any] | None:
    is_made = night.assets["daily_scores"].usable
    recent = night.table("daily_scores", "recent").collect() if is_made else SERIES.to_frame().with_columns(began=None)
    write_csv(exported(recent).with_columns(pl.selectors.float().round(4)), table)
    return monitoring_section(whole_days(recent))


def _comparison(board: Mapping[str, Facts], lead: str) -> dict[str, Any]:
    def estimates(key: str) -> dict[str, charts.Estimate]:
        return {name: (row[key], row[f"{key}_low"], row[f"{key}_high"]) for name, row in board.items()}

    def ranking(key: str, label: str, start: float) -> str | None:
        values = {name: row[key] for name, row in board.items() if row[key] is not None}
        return charts.bars(values, label, lead, start) if values else None

    return {
        "auc": charts.intervals(estimates("auc"), "Test AUC", [lead], board[BASELINE]["auc"]),
        "difference": charts.intervals(estimates("auc_difference"), "Difference in AUC", [lead], 0),
        "doa": ranking("doa", "Degree of agreement", 0.5),
        "reliance": ranking("reliance", "AUC lost in the swap", 0),
    }


def _parts(night: Night, sample: RowSample, names: list[str], lead: str) -> dict[str, Any]:
    folders = {**night.models, BASELINE: night.assets["leaderboard"].folder}
    chances = {name: Assessment.load(folders[name]).chance for name in names}

    def part(groups: Groups) -> dict[str, Any]:
        results = breakdown(sample.rows, groups, chances, lead)
        series = {
            lead: [(group["auc"][lead], group["low"], group["high"]) for group in results],
            BASELINE: [(group["auc"][BASELINE], None, None) for group in results],
        }
        return {"groups": results, "chart": charts.dots(list(groups), series, "Test AUC")}

    formats, ranks = sample.by_format(), _ranks(night, sample.vocabulary.words)
    curves = {name: calibration(sample.rows.correct, chances[name])[:2] for name in (lead, BASELINE)}
    return {
        "rows": len(sample.rows),
        "calibration": charts.calibration(curves),
        "bins": list(zip(*curves[lead], strict=True)),
        "formats": part(formats) if len(formats) > 1 else None,
        "bands": None if ranks is None else part(sample.by_band(ranks)),
    }


def _ranks(night: Night, words: list[str]) -> np.ndarray | None:
    if not night.assets["word_ranks"].usable:
        return None
    known = dict(night.table("word_ranks", "ranks").select("word", "rank").collect().rows())
    if new := [word for word in words if word not in known]:
        known |= Ranks.load(night.assets["frequency_ranks"].folder).lookup(new).select("word", "rank").rows()
    return np.array([known[word] for word in words])


def _questions(night: Night) -> list[str]:
    log = night.table("filtered_responses", "kept")
    return log.select(pl.col("question").unique().drop_nulls()).collect().to_series().to_list()


def _set_aside(night: Night) -> list[tuple[str, int]]:
    if not night["raw_logs"]["rows_set_aside"]:
        return []
    reasons = night.table("raw_logs", "set_aside").group_by("reason").len()
    return reasons.sort("len", "reason", descending=[True, False]).head(REASONS_SHOWN).collect().rows()
