"""What a refusal proposes. A guess made here is shown to the user, and never acted on."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from ..errors import VpdmError
from .cells import ABSENT, VERDICTS, are_absent, parse_tallies, spellings
from .mapping import Mapping
from .names import UNDIRECTED, listed, plain, quoted
from .options import Rules
from .schema import MOST_GRADES, ROLES
from .wide import Columnwise

# The usual scales of grades: those that are right, those that are wrong, and those that are no answer.
SCALES = {
    "Anki's and FSRS's buttons, where 1 is Again": ("2 3 4", "1", "0"),
    "SM-2's and SuperMemo's grades, where under 3 is a lapse": ("3 4 5", "0 1 2", ""),
    "Part marks count as right": ("0.5 1 2", "0", ""),
    "Only full marks, of 2, count as right": ("2", "0 1", ""),
    "Only full marks, of 1, count as right": ("1", "0 0.5", ""),
    "Plus and minus one": ("1", "-1", "0"),
    "Anki's buttons by name": ("hard good easy", "again", ""),
}
_TOTALS = re.compile("seen|total|attempts|tries|trials|answers|shown|asked|outof")
_MISTAKES = re.compile("wrong|incorrect|mistake|error")
_SCREENS = re.compile("screen|zone|display|sender|phase|routine|^task$|(trial|event|row)type")
_NO_QUESTION = "fixation|instruction|feedback|blank|break|consent|debrief|welcome|intro|content|continue|view|study"
_PASTE = "in vpdm.toml:\n\n"


def missing_columns(mapping: Mapping, table: Columnwise | None) -> VpdmError:
    roles, taken = mapping.missing, [*mapping.candidates("format"), *mapping.candidates("timestamp")]
    unused = [name for name in mapping.unused() if len(mapping.values(name)) and name not in taken]
    cause = f"no column has a usual name for {' or '.join(f'`{role}`' for role in roles)}. "
    cause += f"The header is {listed(mapping.grid.header)}."
    if table and table.is_possible:
        return VpdmError(
            f"{cause} If each row is an answer, name its columns under [columns]. If each row is a learner "
            f'and each column of outcomes a word, say so {_PASTE}[logs]\nlayout = "wide"'
        )
    if table and len(table.fields) > 1:
        cause += f" It is not a wide table, since {listed(table.fields)} are outcomes and no words."
    guesses: dict[str, str] = {}
    for role in (role for role in ("correct", "word", "learner") if role in roles):
        if name := _guess(
            mapping, role, [name for name in unused if mapping.header(name) and name not in guesses.values()]
        ):
            guesses[role] = name
    by_file = "learner" in roles and "learner" not in guesses and not mapping.rules.options.learner_from_file_name
    if len(guesses) + by_file < len(roles):
        return VpdmError(
            f'{cause} Name each under [columns] in vpdm.toml, as in {roles[0]} = "its header", or add a header.'
        )
    question, outcomes = "", ""
    if name := guesses.pop("correct", None):
        wrong, counts = _is_of_mistakes(mapping, name), _counts(mapping, name)
        guesses = (counts or {"wrong" if wrong else "correct": name}) | guesses
        question, outcomes = ("", "") if counts else _grades([mapping.values(name)], mapping.rules, wrong=wrong)
    lines = [f"{role} = {quoted(mapping.header(name))}" for role, name in guesses.items()]
    blocks = ["\n".join(["[columns]", *lines])] * bool(lines) + [outcomes] * bool(outcomes)
    blocks += ["[logs]\nlearner_from_file_name = true  # if each file is one learner's"] * by_file
    return VpdmError(f"{cause} {question}If these are the columns, say so {_PASTE}" + "\n\n".join(blocks))


def refuse_screens(mapping: Mapping) -> None:
    """An experiment's export may have rows for screens that ask nothing, and mark each as a wrong answer."""
    sample, role = mapping.grid.sample, "correct" if "correct" in mapping.found else "wrong"
    right = mapping.rules.read_outcomes(sample[mapping.found[role]], wrong=role == "wrong")
    responses = [name for name in mapping.unused() if mapping.among[name] == "response"]
    silent, offers = are_absent(sample[responses[0]]) if responses else pl.lit(False), []
    for name in (name for name in mapping.unused() if _SCREENS.search(mapping.among[name])):
        rows = pl.DataFrame({"screen": spellings(sample[name]).fill_null(""), "right": right}).with_columns(
            silent=silent
        )
        unasked = (pl.col("silent").all() & (pl.len() > 1)) | pl.first("screen").str.contains(_NO_QUESTION)
        screens = rows.filter(right >= 0).group_by("screen").agg(pl.len(), idle=unasked & (pl.max("right") == 0))
        idle, asking = (screens.filter(idle=each).sort("screen") for each in (True, False))
        if len(idle) and len(asking) and mapping.among[name] not in map(plain, mapping.rules.options.where):
            offers.append((idle["len"].sum(), quoted(mapping.header(name)), [*idle["screen"]], [*asking["screen"]]))
    if offers:
        _, header, left_out, kept = max(offers)
        raise VpdmError(
            f"its rows where {header} is {listed(left_out)} ask nothing, and would count as wrong answers. If they are "
            f"answers, list them here too. Choose the rows {_PASTE}"
            f"[logs]\nwhere = {{ {header} = [{listed(kept, len(kept))}] }}"
        )


def unread_outcomes(mapping: Mapping, names: Sequence[str]) -> str:
    """For a file whose columns `names` hold too much that is no outcome."""
    if len(names) == 1 and names[0] in mapping.found.values() and (counts := _counts(mapping, names[0])):
        lines = "".join(f"\n{role} = {quoted(mapping.header(name))}" for role, name in counts.items())
        return f"If {quoted(mapping.header(names[0]))} counts answers, say so {_PASTE}[columns]{lines}"
    batches = (batch.filter(pl.col("fault").is_null()) for batch in mapping.grid.batches())
    cells = (pl.concat(batch.select(pl.col(names).cast(pl.String)).get_columns()) for batch in batches)
    said, setting = _grades(cells, mapping.rules, [mapping.header(name) for name in names], "wrong" in mapping.found)
    return f"{said}Put it {_PASTE}{setting}" if setting else said.strip()


def _guess(mapping: Mapping, role: str, unused: list[str]) -> str | None:
    """The one column whose header holds a usual name or, failing that, the one whose cells fit."""
    usual = [name for tier in ROLES[role] for name in tier if len(name) > 3] + UNDIRECTED * (role == "correct")

    def is_usual(name: str) -> bool:
        return any(len(part) > 3 and part in plain(mapping.header(name)) for part in usual)

    tests = [
        lambda name: is_usual(name) and not _is_of_mistakes(mapping, name),
        lambda name: role == "correct" and _is_of_mistakes(mapping, name),
        {
            "correct": mapping.has_outcomes,
            "word": lambda name: mapping.has_words(name) and mapping.values(name).n_unique() > 1,
            "learner": lambda name: "id" in plain(mapping.header(name)) and mapping.repeats(name),
        }[role],
    ]
    return next((found[0] for test in tests if len(found := [*filter(test, unused)]) == 1), None)


def _is_of_mistakes(mapping: Mapping, name: str) -> bool:
    return mapping.found.get("wrong") == name or bool(_MISTAKES.search(plain(mapping.header(name))))


def _counts(mapping: Mapping, name: str) -> dict[str, str]:
    """The roles of this column and of its partner, where the two count answers."""
    own, role = parse_tallies(mapping.grid.sample[name]), "wrong" if _is_of_mistakes(mapping, name) else "correct"
    if own.count() < 0.9 * len(own) or not (own > 1).any():
        return {}
    others = {other: parse_tallies(mapping.grid.sample[other]) for other in mapping.unused() if other != name}
    others = {other: counts for other, counts in others.items() if counts.count() >= 0.9 * len(counts)}
    for other, counts in others.items():
        if (
            _TOTALS.search(plain(mapping.header(other)))
            and not _is_of_mistakes(mapping, other)
            and (counts >= own).all()
        ):
            return {role: name, "total": other}
    is_of_rights = role == "correct" and re.search("correct|right", plain(mapping.header(name)))
    return next(
        ({role: name, "wrong": other} for other in others if is_of_rights and _is_of_mistakes(mapping, other)), {}
    )


def _grades(
    columns: Iterable[pl.Series], rules: Rules, headers: Sequence[str] = (), wrong: bool = False
) -> tuple[str, str]:
    """What to say of these cells, and the [outcomes] to propose, if any. With `wrong`, they grade a mistake."""
    found: set[str] = set()
    for cells in columns:
        found |= set(spellings(cells.unique()).drop_nulls()) - {*ABSENT, *map(plain, headers)}.difference(VERDICTS)
        if len(found) > MOST_GRADES:
            many = f"The outcomes take many values, such as {listed(sorted(found)[:5])}."
            return f"{many} The answers must be scored first, as right or wrong. ", ""
    values = sorted(found)
    if not rules.read_outcomes(pl.Series(values, dtype=pl.String), wrong=wrong).has_nulls():
        return "", ""
    said = f"The outcomes are {listed(values)}. If these are the options that learners chose, the answers must be "
    said += "scored first, against the key. If they are grades, "
    lines = ["[outcomes]"]
    for scale, grades in SCALES.items():
        if found <= {*" ".join(grades).split()} and not wrong:
            lists = zip(("correct", "wrong", "skip"), map(str.split, grades), strict=True)
            lines += [f"# {scale}:", *(f"# {key} = [{', '.join(map(_as_toml, some))}]" for key, some in lists if some)]
    if len(lines) == 1:
        return f"{said}list each under [outcomes], as `correct`, `wrong` or `skip`. ", ""
    return f"{said}the file cannot say on which scale: take the # off the lines of yours. ", "\n".join(lines)


def _as_toml(grade: str) -> str:
    return quoted(grade) if grade.isalpha() else grade
