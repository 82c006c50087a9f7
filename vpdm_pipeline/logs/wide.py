"""The evidence that a table has a row for each learner and a column for each word."""

import re
from functools import cached_property

import polars as pl
import xxhash

from ..errors import VpdmError
from .cells import are_absent, parse_words, spellings
from .grid import BATCH_CELLS, Grid
from .mapping import Mapping, Warn
from .names import UNDIRECTED, listed, named, plain, without_fillers
from .options import Rules
from .plan import ReadingPlan
from .precedents import A_WORD, Precedent
from .schema import MOST_GRADES, ROLES

SURELY_WIDE = 10  # with fewer columns of outcomes, a table could be a long log with a few flags
OUTCOME_HEADERS = {name for role in ("correct", "wrong") for tier in ROLES[role] for name in tier}
TRUE_AND_FALSE = ["true", "false", "yes", "no"]
TRAITS = "gender sex male female native group consent treatment condition passed total year class grade level attempt"

# A program's name for a field, such as `result.success` or `usedHint`. With a number, it is that of a question.
_VARIABLE = re.compile(r"\D*([a-z][_.][a-zA-Z]|[a-z][A-Z])\D*")
_FIELD = re.compile(
    r"(?i)((in)?correct|success|result|wrong|mistakes?|errors?)[_.].*|(.*[ _.])?(ok|remembered|hint(ed)?)"
)
_CHOICE = re.compile(r"(?i)[_. ](resp|response|answer|choice)$")
_POINTS = "score|points?|correct|marks?|puntuación|pontuação|punktzahl|punteggio|スコア|点数"
_SCORE = re.compile(rf"(.+?)[-–\s_.:\[(]+(?:{_POINTS})[\])]?|(?:{_POINTS})[-–\s_.:]+(.+)", re.IGNORECASE)


class Columnwise:
    """A table as it would be read if it were wide. `words` has the word of each column of outcomes."""

    def __init__(self, grid: Grid, rules: Rules, before: Precedent | None) -> None:
        self.grid, self.rules, self._before = grid, rules, before
        options, headers, first = rules.options, grid.headers, grid.sample["0"]
        spoken_for = [
            *(header for role, header in rules.columns.headers.items() if role != "word"),
            *rules.columns.groups,
        ]
        taken = {name for header in (*spoken_for, *options.not_words, *options.where) for name in named(grid, header)}
        if any(plain(grid.header[0]) in tier for tier in ROLES["learner"]) and first.drop_nulls().n_unique() == len(
            first
        ):
            taken.add("0")
        meanings = before.meanings if before else {}
        taken |= {name for name in grid.names if meanings.get(headers[name]) not in (None, "", A_WORD)}
        spelt = parse_words(pl.Series(grid.header))
        free = [name for name, word in zip(grid.names, spelt, strict=True) if word and name not in taken]
        others = _without_outcomes(grid, free, rules) if free else set()
        self.words = {name: headers[name] for name in free if name not in others or meanings.get(headers[name])}
        # Where a score stands beside the option that was chosen, the score is the outcome.
        found, chosen = {name: _SCORE.fullmatch(headers[name][:300]) for name in free}, {*map(_as_chosen, grid.header)}
        scores = {name: each[1] or each[2] for name, each in found.items() if each and (each[1] or each[2]) in chosen}
        unpaired = {_as_chosen(word) for name, word in self.words.items() if name not in scores} - {*scores.values()}
        self.is_scored = len(scores) > 1 and len(scores) >= len(
            [word for word in unpaired if "feedback" not in plain(word)]
        )
        if self.is_scored:  # but a question such as the pupil's name has no points to give
            self.words = {
                name: word for name, word in scores.items() if not grid.sample[name].str.ends_with("/ 0").any()
            }
        self.others = Mapping(grid, rules, among=[name for name in headers if name not in self.words])

    @cached_property
    def answered(self) -> list[str]:
        """The words with a cell in the first rows."""
        return [word for name, word in self.words.items() if self.grid.sample[name].count()]

    @cached_property
    def fields(self) -> list[str]:
        """Those of them that read as the fields of an answer, and not as words."""
        return [word for word in self.answered if plain(word) in OUTCOME_HEADERS or _FIELD.fullmatch(word[:100])]

    @cached_property
    def ids(self) -> list[str]:
        header = self.rules.columns.learner
        return (named(self.grid, header) if header else []) or self.others.candidates("learner")

    @property
    def is_possible(self) -> bool:
        """Whether `layout = "wide"` would give a sound read."""
        has_words = len(self.answered) > 1 and not any(map(_VARIABLE.fullmatch, self.fields))
        is_by_learner = len(self.ids) == 1 and not self.others.repeats(self.ids[0])
        return has_words and is_by_learner and self.fields != self.answered and not self.others.candidates("word")

    def is_wide(self, *, is_given: bool) -> bool:
        """It takes columns of outcomes that are headed by words, and no other column that may hold the words."""
        others, word = self.others, self.rules.columns.word
        if (word and set(named(self.grid, word)) - set(self.words)) or others.candidates("word"):
            return False
        if is_given and self.fields == self.answered:
            raise VpdmError(
                f"it is not a wide table: no word heads a column of outcomes in {listed(self.grid.header)}. "
                "If each row is an answer, remove `layout` from [logs], and name its columns under [columns]."
            )
        if is_given:
            return True
        # With no header, the first row of outcomes has been taken for one.
        if len(self.answered) < 2 or not self.rules.read_outcomes(pl.Series(self.answered)).has_nulls():
            return False
        known = {*self.ids, *others.candidates("format"), *others.candidates("timestamp"), *self.grid.added}
        unknown = [name for name in others.among if name not in known and others.header(name)]
        repeats = any(map(others.repeats, self.ids))
        if self.is_scored:
            asked = {*self.words.values()}
            rest = (name for name in unknown if not any(word in others.header(name) for word in asked))
            return not (repeats and any(map(others.has_words, rest)))
        if len(self.answered) >= SURELY_WIDE:
            return not (self.fields and unknown and repeats)
        variables = [word for word in self.answered if _VARIABLE.fullmatch(word[:100])]
        # The few words of a short long log can all be such as `right` and `no`.
        flags = Mapping(self.grid, self.rules, among=[*self.words])
        has_words = flags.candidates("word", lambda name: flags.values(name).str.contains(r"^\D").any())
        texts = [name for name in unknown if 2 * others.values(name).str.contains(r"^\D").sum() > len(self.grid.sample)]
        if self.fields and (has_words or texts or {*variables} & {*self.fields}):
            return False
        if (repeats and (self.fields or unknown)) or (unknown and 2 * len(self.fields) > len(self.answered)):
            return False
        if 2 * len(variables) > len(self.answered):
            return bool(self.ids) and not any(map(others.repeats, texts))
        return bool(self.ids) or len(texts) < 2 or not any(map(others.repeats, texts))

    def plan(self, warn: Warn) -> ReadingPlan:
        grid, options, mapping = (
            self.grid,
            self.rules.options,
            Mapping(self.grid, self.rules, warn, [*self.others.among]),
        )
        mapping.take_settings(["learner", "format", "timestamp"], self._before)
        ids = mapping.candidates("learner")
        # pandas writes its index without a header. Where that only numbers the rows, it names nobody.
        is_index = not grid.header[0] and self.rules.columns.learner is None and not ids
        is_index = is_index and (
            mapping.values("0").str.contains(r"\D").any() or mapping.values("0").is_duplicated().any()
        )
        if self.is_scored:  # a form's `ID` numbers its responses, and without a login every address is "anonymous"
            ids = [name for name in ids if mapping.among[name] != "id" and "anonymous" not in mapping.values(name)]
            ids = [name for name in ids if mapping.values(name).str.contains("@").any()] or ids
        for name in ["0"] if is_index else [name for name in ids if mapping.among[name] == "id"]:
            mapping.found.setdefault("learner", name)
        mapping.find_learner(required=False, fits=lambda name: name in ids and bool(len(mapping.values(name))))
        mapping.allow_format_and_time()
        if digest := None if "learner" in mapping.found else table_digest(grid):
            warn("No column holds a learner's id, so each row is a learner, named after the table and the row.")
        plan = mapping.plan("wide", words=self.words, digest=digest)
        expected = {*map(plain, (*options.not_words, *options.where, *grid.added))}
        if not self.is_scored and (unexpected := [header for header in plan.ignored if plain(header) not in expected]):
            warn(f"Ignored {listed(unexpected)}: a word's column has a header, and outcomes written like the others'.")
        odd = 2 * sum("_" in word for word in self.answered) < len(self.answered)
        if traits := [w for w in self.answered if plain(w) in TRAITS.split() or "Grade/" in w or (odd and "_" in w)]:
            warn(f"Read {listed(traits)} as words. If they describe learners, list them in `not_words` under [logs].")
        if any(spellings(mapping.values(name)).is_in(TRUE_AND_FALSE).any() for name in [*self.words][:SURELY_WIDE]):
            warn("Read True or Yes as a right answer. If they are the options that learners chose, score them first.")
        return plan


def _as_chosen(header: str) -> str:
    return _CHOICE.sub("", header)


def table_digest(grid: Grid) -> str:
    """Of every cell and nothing else, so that learners keep their names when the table is saved another way."""
    from_path = [grid.sample[name].first() for name in grid.added]
    digest = xxhash.xxh3_128(",".join(map(str, filter(None, [*grid.header, *from_path]))).encode())
    for batch in grid.batches():
        rows = without_fillers(batch, grid).select(grid.text().str.strip_chars(",") + "\n")
        digest.update(rows.to_series().str.join("").item().encode())
    return digest.hexdigest()


def _without_outcomes(grid: Grid, names: list[str], rules: Rules) -> set[str]:
    """Columns of grades that no setting explains count as outcomes, so that their cells count as lost."""
    cells = grid.sample.head(BATCH_CELLS // len(grid.header)).select(names).unpivot()
    cells = cells.filter(~are_absent(cells["value"])).group_by("variable", "value").len()
    cells = cells.with_columns(value=spellings(cells["value"]), read=rules.read_outcomes(cells["value"]))
    read, count = pl.col("read"), pl.col("len").cast(pl.Int64)
    cells = cells.with_columns(has_both=((read == 0).any() & (read == 1).any()).over("variable"))
    cells = cells.with_columns(is_code=read.is_null() & (pl.n_unique("value").over("variable") <= MOST_GRADES))
    cells = cells.with_columns(
        shared=pl.col("is_code") & (pl.col("variable").filter("is_code").n_unique().over("value") > 1),
        among_outcomes=pl.col("variable").filter("is_code", "has_both").n_unique().over("value") > 1,
    )
    good, bad = pl.col("good"), pl.col("bad")
    table = cells.group_by("variable").agg(
        good=count.filter(read.is_not_null()).sum(),
        bad=count.filter(read.is_null()).sum(),
        shared=pl.col("shared").any(),
        graded=(read.is_not_null() | pl.col("among_outcomes")).all(),
        spoilt=(pl.col("has_both") & (read.is_not_null() | ~pl.col("value").str.contains(r"^-?\d"))).all(),
        truths=pl.col("value").is_in(TRUE_AND_FALSE).any(),
    )
    # Other numbers among 0 and 1 suggest a count, such as of siblings. Text among them suggests lost cells.
    table = table.with_columns(is_word=(bad < good) & ((bad <= 1) | (bad <= 0.1 * good) | pl.col("spoilt")))
    coded = table.filter("shared", ~pl.col("is_word")).height
    has_outcome_header = any(plain(header) in (*OUTCOME_HEADERS, *UNDIRECTED) for header in grid.header)
    if not has_outcome_header or coded + table["is_word"].sum() >= SURELY_WIDE:
        is_graded = coded > table["is_word"].sum()
        table = table.with_columns(pl.col("is_word") | pl.col("graded") | (pl.col("shared") & is_graded))
    # A few columns of true and false among many of 1 and 0 are flags, and likewise the other way round.
    flags = 4 * pl.col("is_word").sum().over("truths") <= pl.col("is_word").sum()
    return set(table.filter(~pl.col("is_word") | flags)["variable"])
