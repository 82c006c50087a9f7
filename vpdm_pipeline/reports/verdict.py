"""The report's opening, in plain words: what the gate decided, and what to worry about."""

from collections.abc import Iterator, Mapping

from ..evaluation.assessment import BASELINE
from ..messages import NAMES_SHOWN, counted, listed
from ..pipeline.store import Facts
from .night import Night
from .pages import number

POOR_CALIBRATION = 0.03
LOW_RELIANCE = 0.01
LEAST_ODDS = 3.0  # between a high and a low proficiency; 0.6 and 0.4 have 2.25
FEW_TEST_ROWS = 1_000
LOW_COVERAGE = 0.5
MUCH_FILTERED = 0.25


def decision(champion: Facts) -> str:
    challenger = f"version {champion['challenger_version']} ({champion['challenger_model']})"
    if champion["decision"] == "refused":
        overrule = f"`vpdm promote {champion['challenger_version']}` overrules the gate."
        return f"The newest model, {challenger}, was refused, so the champion stays. {champion['reason']} {overrule}"
    if champion["decision"] == "rolled back":
        return f"The newest model, {challenger}, was rolled back. The same data will not promote it again."
    if champion["challenger_version"] != champion["champion_version"]:
        return f"The newest model is {challenger}, but the alias `champion` has since been moved in MLflow."
    if champion["replaced_version"]:
        return f"It replaced version {champion['replaced_version']}. {champion['reason']}"
    return str(champion["reason"])


def worries(night: Night, board: Mapping[str, Facts], models: Mapping[str, Facts]) -> list[str]:
    """The gravest first. `board` has the leaderboard's rows and `models` each training's facts, by name."""
    return [*_of_the_run(night), *_of_the_challenger(night, board, models), *_of_the_data(night)]


def alike(models: Mapping[str, Facts]) -> dict[str, tuple[float, float]]:
    """The models whose proficiencies hardly differ, each with the range that holds 98% of them."""
    ranges = {
        name: (facts.get("proficiency_low", 0), facts.get("proficiency_high", 1)) for name, facts in models.items()
    }
    return {
        name: (low, high) for name, (low, high) in ranges.items() if high * (1 - low) < LEAST_ODDS * low * (1 - high)
    }


def _of_the_run(night: Night) -> Iterator[str]:
    champion, logs = night["champion"], night["screened_logs"]
    if champion["champion_version"] != champion["challenger_version"]:
        yield (
            f"This page's figures are of the newest models, not of the champion, which was trained on "
            f"{champion['champion_since'][:10]} and has not seen the answers since."
        )
    failed = {name: stored.facts["error"] for name, stored in night.assets.items() if stored.state == "failed"}
    by_cause: dict[str, list[str]] = {}
    for name, cause in (failed | night["leaderboard"]["failed"]).items():
        by_cause.setdefault(cause, []).append(name)
    yield from (f"{', '.join(names)} failed: {cause}" for cause, names in by_cause.items())
    for files, fate, remedy in (
        (logs["held"], "held back", " `vpdm logs` accepts or removes it."),
        (logs["refused"], "refused", ""),
    ):
        yield from (f"{name} was {fate}: {why}{remedy}" for name, why in list(files.items())[:NAMES_SHOWN])
        if len(files) > NAMES_SHOWN:
            yield f"Also {fate}: {listed(list(files)[NAMES_SHOWN:])}."


def _of_the_challenger(night: Night, board: Mapping[str, Facts], models: Mapping[str, Facts]) -> Iterator[str]:
    name = night["leaderboard"]["challenger"]
    row, baseline = board[name], board[BASELINE]
    if row["auc"] is None:
        yield "The test answers are all right or all wrong, so no AUC can be measured."
    elif baseline["auc_difference_high"] is None or baseline["auc_difference_high"] >= 0:
        yield (
            f"{name} does not clearly beat each item's mean, which knows nothing of learners "
            f"(AUC {number(row['auc'])} against {number(baseline['auc'])})."
        )
    if row["calibration_error"] > POOR_CALIBRATION:
        yield f"The chances that {name} gives are off by {row['calibration_error'] * 100:.1f} points on average."
    if row["reliance"] is not None and row["reliance"] < LOW_RELIANCE:
        yield f"{name} hardly uses its proficiencies: swapping learners' costs only {number(row['reliance'])} AUC."
    if name in alike(models):
        yield f"{name} diagnoses nothing: its proficiencies are all alike."
    if unfinished := [model for model, facts in models.items() if not facts["converged"]]:
        yield f"Still improving when training stopped: {', '.join(unfinished)}. Raise `max_epochs` under [training]."
    for model, facts in models.items():
        if facts["trained_without"]:
            yield f"{model} was trained without {' and '.join(facts['trained_without'])}."
        if facts.get("sizes_supported", 1) < 0.5 and not facts.get("is_course"):
            yield "Most learners are told only a least vocabulary size: the logs have no words rare enough for them."


def _of_the_data(night: Night) -> Iterator[str]:
    raw, filtered = night["raw_logs"], night["filtered_responses"]
    if raw["rows_set_aside"]:
        yield (
            f"Of {counted(raw['rows_read'], 'row')} read, {raw['rows_set_aside']:,} could not be used. "
            "`set_aside.parquet`, beside this page, has the file, line and reason of each."
        )
    yield from night.log_warnings
    yield from filter(None, (night["responses"]["strays"], filtered.get("random")))
    too_few = filtered["rows"] - filtered["rows_kept"] - sum(filtered["random_learners"].values())
    if (share := too_few / filtered["rows"]) > MUCH_FILTERED:
        yield f"{share:.0%} of the answers fit no model, as their learners have fewer than `min_responses`."
    if (rows := night["split"]["test_rows"]) < FEW_TEST_ROWS:
        yield f"The test set has only {counted(rows, 'answer')}, so every figure is uncertain."
    for asset, source in (("word_ranks", "frequency lists"), ("word_vectors", "word vectors")):
        facts = night[asset]
        if night.assets[asset].usable and facts["covered"] < LOW_COVERAGE * facts["words"]:
            yield f"The {source} cover only {facts['covered']:,} of {facts['words']:,} words. Is `language` right?"
