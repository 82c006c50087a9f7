"""xAPI statements, nested as in JSON or flattened into columns."""

import re

import polars as pl

from ..grid import Grid, Known
from ..names import named, plain
from ..options import Rules
from ..schema import ROLES

# Where a statement has each thing, the surest first, as patterns of plain headers.
_ACTOR = "actormbox actoraccountname actormboxsha1sum actoropenid actor(id|email)? actorname"
_VERB = "verb(id)? verb(display|name).*"
_OPTIONAL = {"format": "(object)?(definition)?interactiontype", "timestamp": "timestamp stored", "event": "id"}
_ANSWERS = ("answered", "responded")


def as_statements(grid: Grid, rules: Rules) -> Grid | None:
    """None unless it has actors, verbs and objects. A table that has a column of words besides is an ordinary log."""
    headers = {name: plain(header).removeprefix("statement") for name, header in grid.headers.items()}

    def columns(patterns: str) -> list[str]:
        return [name for each in patterns.split() for name, header in headers.items() if re.fullmatch(each, header)]

    def first(patterns: str) -> pl.Expr:
        cells = pl.col(columns(patterns)).cast(pl.String).str.strip_chars().replace("", None)
        return pl.coalesce(cells, pl.lit(None, pl.String))

    has_words = columns(" ".join(ROLES["word"][0])) or (rules.columns.word and named(grid, rules.columns.word))
    if has_words or not (columns(_ACTOR) and columns(_VERB) and columns("object(id|name|definitionname.*)?")):
        return None
    language = plain(re.split("[-_]", rules.language)[0])
    name = first(f"object(definition)?name{language}.* object(definition)?name.*")
    verb, address = first(_VERB).str.replace("^.*[/#]", "").str.to_lowercase(), first("object(id)?")
    voided = [each for batch in grid.batches() for each in batch.filter(verb == "voided").select(address).to_series()]
    # The result of a whole quiz is `answered` too, as a compound.
    is_no_answer = (first(_OPTIONAL["format"]) == "compound") | first("id").is_in(voided)
    added = {
        "actor": first(_ACTOR).str.strip_prefix("mailto:"),
        "verb": pl.when(is_no_answer).then(None).otherwise(verb),
        "object": pl.coalesce(name, address),
        "success": first("(result)?success (result)?scorescaled (is)?correct"),
    }
    roles = {"learner": "/actor", "word": "/object", "correct": "/success"}
    roles |= {role: found[0] for role, patterns in _OPTIONAL.items() if (found := columns(patterns))}
    return grid.adding(added, Known(roles, {"/verb": _ANSWERS}, None, "xAPI statements"))
