"""From admitted logs to the rows that models see."""

from dataclasses import asdict
from pathlib import Path

import polars as pl

from ..dataset.vocabulary import Vocabulary
from ..errors import VpdmError
from ..home.store import Facts, Stored
from ..logs.schema import SCHEMA
from .run import Run


def responses(run: Run, screened_logs: Stored) -> Stored:
    logs, excluded = screened_logs.facts, sorted(run.settings.exclude_learners)
    if not logs["admitted"]:
        raise VpdmError(_why_no_logs(run, logs))

    def merge(files: dict[str, Facts], out: Path) -> Facts:
        from ..logs.merge import merge_logs

        return asdict(
            merge_logs([run.store.content("parsed", file["fingerprint"]) for file in files.values()], out, excluded)
        )

    def build(folder: Path) -> Facts:
        path = folder / "responses.parquet"
        facts = merge(logs["admitted"], path)
        if logs["test_files"]:
            facts["test_rows"] = merge(logs["test_files"], folder / "test.parquet")["rows"]
            if not facts["test_rows"]:
                raise VpdmError("No answer is left in `test_logs`. Name other files, or remove the setting.")
            facts["also_in_test_logs"] = _drop_test_rows(path, folder / "test.parquet")
            facts["rows"] -= facts["also_in_test_logs"]
        log = pl.scan_parquet(path, glob=False)
        required = pl.any_horizontal(pl.col("learner", "word", "format", "correct").is_null())
        invalid = (required | ~pl.col("correct").is_between(0, 1)).sum()
        counts = log.select(share_correct=pl.col("correct").mean(), invalid_rows=invalid).collect(engine="streaming")
        return facts | counts.row(0, named=True) | {"canonical_schema": log.collect_schema() == SCHEMA}

    digests = {role: sorted(file["digest"] for file in logs[role].values()) for role in ("admitted", "test_files")}
    return run.store.obtain("responses", {**digests, "excluded": excluded}, build)


def _why_no_logs(run: Run, logs: Facts) -> str:
    causes = [*logs["refused"].values()]
    causes += [f"{name} is held back: {why} See `vpdm logs`." for name, why in logs["held"].items()]
    return " ".join(causes) or f"There are no logs to train on. Run `vpdm run LOG`, or put files in {run.home.logs}."


def _drop_test_rows(path: Path, test: Path) -> int:
    """Remove the answers that a timestamp shows to be in `test_logs` too, and say how many."""
    keys = ["learner", "word", "format", "timestamp"]
    log, held_out = pl.scan_parquet(path, glob=False), pl.scan_parquet(test, glob=False).select(keys).drop_nulls()
    shared: int = log.join(held_out, on=keys, how="semi").select(pl.len()).collect(engine="streaming").item()
    if shared:
        rest = path.with_name("rest.parquet")
        log.join(held_out, on=keys, how="anti").sink_parquet(rest)
        rest.replace(path)
    return shared


def filtered_responses(run: Run, responses: Stored) -> Stored:
    minimum = run.settings.min_responses

    def build(folder: Path) -> Facts:
        from ..dataset.filter import filter_responses

        try:
            return asdict(filter_responses(responses.folder / "responses.parquet", folder, minimum))
        except VpdmError as error:
            return {"learners_kept": 0, "problem": str(error)}

    return run.store.obtain("filtered_responses", {"responses": responses.digest, "min_responses": minimum}, build)


def vocabulary(run: Run, filtered_responses: Stored) -> Stored:
    def build(folder: Path) -> Facts:
        names = Vocabulary.of(pl.scan_parquet(filtered_responses.folder / "kept.parquet", glob=False))
        names.save(folder)
        return {"words": len(names.words), "formats": names.formats}

    return run.store.obtain("vocabulary", {"responses": filtered_responses.digest}, build)


def split(run: Run, responses: Stored, filtered_responses: Stored) -> Stored:
    settings = run.settings

    def build(folder: Path) -> Facts:
        from ..dataset import split as splitting

        test = responses.folder / "test.parquet"
        log = pl.scan_parquet(filtered_responses.folder / "kept.parquet", glob=False)
        dataset = splitting.split(
            log, settings.split, settings.seed, pl.scan_parquet(test, glob=False) if test.exists() else None
        )
        dataset.save(folder)
        counts = {f"{part.name.lower()}_rows": dataset.count(part) for part in splitting.Part}
        return {"method": dataset.method, "test_logs": test.exists(), "learners": len(dataset.learners), **counts}

    recipe = {"logs": [responses.digest, filtered_responses.digest], "split": settings.split, "seed": settings.seed}
    return run.store.obtain("split", recipe, build)
