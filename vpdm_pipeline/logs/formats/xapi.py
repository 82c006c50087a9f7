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
_VERBS = "(?i)://|answered|responded|attempted|completed|passed|failed|experienced|launched|initialized"
_ANSWERS = ("answered", "responded")


def as_statements(grid: Grid, rules: Rules) -> Grid | None:
    """None unless it has actors, verbs and objects. With a column of words besides, it is an ordinary log."""
    headers = {name: plain(header).removeprefix("statement") for name, header in grid.headers.items()}

    def columns(patterns: str) -> list[str]:
        return [name for each in patterns.split() for name, header in headers.items() if re.fullmatch(each, header)]

    def first(patterns: str) -> pl.Expr:
        cells = pl.col(columns(patterns)).cast(pl.String).str.strip_chars().replace("", None)
        return pl.coalesce(cells, pl.lit(None, pl.String))

    is_like = columns(_ACTOR) and columns(_VERB) and columns("object(id|name|definitionname.*)?")
    if not is_like or columns(" ".join(ROLES["word"][0])):
        return None
    if not grid.sample[columns(_VERB)[0]].str.contains(_VERBS).any():
        return None
    language = plain(re.split("[-_]", rules.language)[0])
    name = first(f"object(definition)?name{language}.* object(definition)?name.*")
    if grid.sample.select(name.drop_nulls().n_unique()).item() == 1:  # it is the quiz's, as in H5P
        name = pl.coalesce(first("objectdefinitiondescription.*"), name)
    points = first("(result)?scoreraw") + " / " + first("(result)?scoremax")
    verb, address = first(_VERB).str.replace("^.*[/#]", "").str.to_lowercase(), first("object(id)?")
    voided = [each for batch in grid.batches() for each in batch.filter(verb == "voided").select(address).to_series()]
    # The result of a whole quiz is `answered` too, as a compound.
    is_no_answer = (first(_OPTIONAL["format"]) == "compound") | first("id").is_in(voided) | (first("voided") == "true")
    added = {
        "actor": first(_ACTOR).str.strip_prefix("mailto:"),
        "verb": pl.when(is_no_answer).then(None).otherwise(verb),
        "object": pl.coalesce(name, address),
        "success": pl.coalesce(first("(result)?success (result)?scorescaled (is)?correct"), points),
    }
    roles = {"learner": "/actor", "word": "/object", "correct": "/success"}
    roles |= {role: found[0] for role, patterns in _OPTIONAL.items() if (found := columns(patterns))}
    roles |= {
        role: found[0]
        for role, header in rules.columns.headers.items()
        if role != "wrong" and (found := named(grid, header))
    }
    return grid.adding(added, Known(roles, {"/verb": _ANSWERS}, None, "xAPI statements"))
