"""The assets from the inbox to the split, with the checks that guard the data."""

from vpdm_pipeline.home.store import Facts
from vpdm_pipeline.steps import dataset, logs
from vpdm_pipeline.steps.run import Run

from .sources import inbox
from .stage import WARN, Check, stage


def _files_readable(facts: Facts, _: Run) -> tuple[bool, str]:
    left_out = [f"{name} is left out: {why}" for name, why in facts["refused"].items()]
    return not left_out, " ".join(left_out) or f"All {len(facts['files'])} files were read."


def _rows_kept(facts: Facts, run: Run) -> tuple[bool, str]:
    count, table = facts["rows_set_aside"], run.home.reports / "set_aside.parquet"
    found = f"{count:,} of {facts['rows_read']:,} rows were set aside."
    return not count, f"{found} {table} has the file, line and reason of each." if count else found


def _read_without_doubt(facts: Facts, _: Run) -> tuple[bool, str]:
    fresh = {name: file for name, file in (facts["files"] | facts["test_files"]).items() if name in facts["parsed_now"]}
    warnings = [f"{name}: {warning}" for name, file in fresh.items() for warning in file["warnings"]]
    return not warnings, " ".join(warnings) or "No new file left a doubt."


def _none_held(facts: Facts, _: Run) -> tuple[bool, str]:
    held = [f"{name} is held back: {why}" for name, why in facts["held"].items()]
    remedy = " If the change is true, `vpdm logs --accept NAME`; if not, `vpdm logs --remove NAME`."
    return not held, " ".join(held) + remedy if held else "No file is held back."


def _both_outcomes(facts: Facts, _: Run) -> tuple[bool, str]:
    share = facts["share_correct"]
    if share is None:
        return False, "No answer is left to train on. Check `exclude_learners` and `test_logs` in vpdm.toml."
    if 0 < share < 1:
        return True, f"{share:.1%} of answers are correct."
    remedy = "Export wrong and right answers alike, or name the outcome under [columns] in vpdm.toml."
    return False, f"Every answer is {'correct' if share else 'wrong'}, so there is nothing to learn. {remedy}"


def _learners_left(facts: Facts, _: Run) -> tuple[bool, str]:
    if "problem" in facts:
        return False, facts["problem"]
    return True, f"{facts['learners_kept']:,} of {facts['learners']:,} learners have enough answers."


raw_logs = stage(
    logs.raw_logs,
    "logs",
    "Each file of the inbox as canonical rows. A file is parsed once; bad rows are set aside with their reason.",
    deps=[inbox],
    kinds={"polars"},
    checks=[
        Check("files_readable", "Names each file that is refused or half written, and so left out.", _files_readable),
        Check("rows_kept", "Counts the bad rows that were set aside.", _rows_kept, severity=WARN),
        Check("read_without_doubt", "Doubtful columns of new files.", _read_without_doubt, severity=WARN),
    ],
)

screened_logs = stage(
    logs.screened_logs,
    "logs",
    "New files checked against the old ones and the champion. One that looks inverted is held back from training.",
    checks=[
        Check("none_held_back", "The champion's AUC and the share correct on each new file.", _none_held),
        Check(
            "like_earlier_logs",
            "Volume, new formats, new words, and smaller shifts in AUC and share correct.",
            lambda facts, _: (not facts["warnings"], " ".join(facts["warnings"]) or "Nothing stands out."),
            severity=WARN,
        ),
    ],
)

responses = stage(
    dataset.responses,
    "logs",
    "One canonical log, with overlapping exports counted once and excluded learners removed.",
    kinds={"parquet"},
    checks=[
        Check(
            "canonical_schema",
            "The five canonical columns with their types, no gaps, and outcomes of 0 or 1.",
            lambda facts, _: (
                facts["canonical_schema"] and not facts["invalid_rows"],
                f"Types {'match' if facts['canonical_schema'] else 'differ'}; {facts['invalid_rows']} invalid rows.",
            ),
            blocking=True,
        ),
        Check("both_outcomes", "There are right and wrong answers.", _both_outcomes, blocking=True),
    ],
)

filtered_responses = stage(
    dataset.filtered_responses,
    "dataset",
    "The answers of learners with at least `min_responses` (50 by default). The others are diagnosed, not trained on.",
    kinds={"parquet"},
    checks=[Check("learners_left", "Somebody is left after the filter.", _learners_left, blocking=True)],
)

vocabulary = stage(
    dataset.vocabulary, "dataset", "The words and formats. More answers to the same words leave it as it is."
)

split = stage(
    dataset.split, "dataset", "Training, validation and test rows: by each learner's time, or by a stable hash."
)
