"""What a refusal proposes. A guess made here is shown to the user, and never acted on."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import polars as pl

from ..errors import VpdmError
from .cells import ABSENT, VERDICTS, parse_tallies, spellings
from .names import UNDIRECTED, listed, plain, quoted
from .options import SKIP, Rules
from .schema import ROLES

if TYPE_CHECKING:
    from .mapping import Mapping

MOST_GRADES = 12
_LIKELY = {
    1: re.compile(r"typo|almost|close|accent|hard|good|easy|ok|understands|produces|knows?"),
    0: re.compile(r"time.?(out|d.out)|again|miss(ed)?|forgot|(gave|give).up|(don.?t|not).know"),
}
_TOTALS = re.compile("seen|total|attempts|tries|trials|answers|shown|asked|outof")
_MISTAKES = re.compile("wrong|incorrect|mistake|error")
_UNANSWERED = re.compile("skip|pass|blank|unanswered|no.?(answer|response)")
_PASTE = "in vpdm.toml:\n\n"


class MissingColumnError(VpdmError):
    """`cause` is the message without its remedy."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause


def missing_columns(mapping: "Mapping", roles: Sequence[str]) -> MissingColumnError:
    unused = [name for name in mapping.unused() if len(mapping.values(name)) and mapping.header(name)]
    cause = f"no column has a usual name for {' or '.join(f'`{role}`' for role in roles)}. "
    cause += f"The header is {listed(mapping.grid.header)}."
    guesses: dict[str, str] = {}
    for role in (role for role in ("correct", "word", "learner") if role in roles):
        if name := _guess(mapping, role, [name for name in unused if name not in guesses.values()]):
            guesses[role] = name
    by_file = "learner" in roles and "learner" not in guesses and not mapping.rules.options.learner_from_file_name
    if len(guesses) + by_file < len(roles):
        return MissingColumnError(
            cause, f'Name each under [columns] in vpdm.toml, as in {roles[0]} = "its header", or add a header.'
        )
    question, outcomes = "", ""
    if "correct" in guesses:
        name = guesses.pop("correct")
        wrong, counts = _is_of_mistakes(mapping, name), _counts(mapping, name)
        guesses = (counts or {"wrong" if wrong else "correct": name}) | guesses
        question, outcomes = ("", "") if counts else _grades([mapping.values(name)], mapping.rules, wrong=wrong)
    lines = [f"{role} = {quoted(mapping.header(name))}" for role, name in guesses.items()]
    blocks = ["\n".join(["[columns]", *lines])] * bool(lines) + [outcomes] * bool(outcomes)
    blocks += ["[logs]\nlearner_from_file_name = true  # if each file is one learner's"] * by_file
    return MissingColumnError(cause, f"{question}If this guess is right, put it {_PASTE}" + "\n\n".join(blocks))


def unread_outcomes(mapping: "Mapping", names: Sequence[str]) -> str:
    """For a file whose columns `names` hold too much that is no outcome."""
    if len(names) == 1 and names[0] in mapping.found.values() and (counts := _counts(mapping, names[0])):
        lines = "".join(f"\n{role} = {quoted(mapping.header(name))}" for role, name in counts.items())
        return f"If {quoted(mapping.header(names[0]))} counts answers, say so {_PASTE}[columns]{lines}"
    batches = (batch.filter(pl.col("fault").is_null()) for batch in mapping.grid.batches())
    cells = (pl.concat(batch.select(pl.col(names).cast(pl.String)).get_columns()) for batch in batches)
    said, setting = _grades(cells, mapping.rules, [mapping.header(name) for name in names], "wrong" in mapping.found)
    return f"{said}Otherwise say what each means, correcting this guess, {_PASTE}{setting}" if setting else said.strip()


def _guess(mapping: "Mapping", role: str, unused: list[str]) -> str | None:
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


def _is_of_mistakes(mapping: "Mapping", name: str) -> bool:
    return mapping.found.get("wrong") == name or bool(_MISTAKES.search(plain(mapping.header(name))))


def _counts(mapping: "Mapping", name: str) -> dict[str, str]:
    """The roles of this column and of its partner, where the two count answers."""
    own, role = parse_tallies(mapping.cells(name)), "wrong" if _is_of_mistakes(mapping, name) else "correct"
    if own.count() < 0.9 * len(own) or not (own > 1).any():
        return {}
    others = {other: parse_tallies(mapping.cells(other)) for other in mapping.unused() if other != name}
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
    values = sorted(found, key=lambda value: (_number(value) is None, _number(value), value))
    meanings = dict(zip(values, rules.read_outcomes(pl.Series(values, dtype=pl.String), wrong=wrong), strict=True))
    if None not in meanings.values():
        return "", ""
    said = (
        f"The outcomes are {listed(values)}. If these are the options that learners chose, the answers must be "
        "scored first, against the key. "
    )
    numbers = [number for value in values if (number := _number(value)) is not None and number >= 0]
    no_guess = f"{said}If they are grades, list them as `correct`, `wrong` and `skip` under [outcomes]. ", ""
    if (numbers and numbers[0] > 1) or all(len(value) == 1 and value.isalpha() for value in values):
        return no_guess
    for value in values:
        if (number := _number(value)) is not None and number >= 0 and value not in rules.outcomes.listed:
            meanings[value] = int(number > numbers[0] if len(numbers) > 1 else number > 0) ^ wrong
        elif meanings[value] is None:
            meanings[value] = next((outcome for outcome, like in _LIKELY.items() if like.fullmatch(value)), SKIP)
    unknown = [v for v in values if meanings[v] == SKIP and v not in rules.outcomes.listed and not _UNANSWERED.match(v)]
    if unknown and (lacking := {0, 1} - {*meanings.values()}):  # skipping them would leave only one outcome
        if len(lacking) > 1 or len(unknown) > 1:
            return no_guess
        meanings[unknown[0]] = lacking.pop()
    lines = ["[outcomes]"]
    for key, outcome in (("correct", 1), ("wrong", 0), ("skip", SKIP)):
        if some := [value for value, meaning in (meanings | rules.outcomes.listed).items() if meaning == outcome]:
            lines.append(f"{key} = [{', '.join(quoted(each) if _number(each) is None else each for each in some)}]")
    return said, "\n".join(lines)


def _number(value: str) -> float | None:
    return float(value) if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", value) else None
