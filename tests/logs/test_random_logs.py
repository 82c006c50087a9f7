"""A known log, written in random layouts, spellings and encodings, is read exactly or refused with the cause."""

import json
import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from vpdm_pipeline.errors import VpdmError

WORDS = {
    "cp1252": ["niño", "está", "árbol", "don't", "give up", "null", "time"],
    "cp1251": ["яблоко", "дерево", "окно", "школа", "река"],
    "cp1250": ["żółty", "łąka", "książka", "dom", "miłość"],
    "cp932": ["りんご", "学校", "先生", "ありがとう", "電車"],
}
HEADERS = {
    "learner": ["learner", "User ID", "studentId", "Participant"],
    "word": ["word", "Token", "target_word", "Item"],
    "correct": ["correct", "Is Correct", "result", "Score"],
    "timestamp": ["timestamp", "Created At", "date", "Time (UTC)"],
}
OUTCOMES = [
    ("0", "1"),
    ("FALSE", "TRUE"),
    ("no", "yes"),
    ("Wrong", "Correct"),
    ("0.0", "1.0"),
    ("0.00 / 1", "1.00 / 1"),
]
TIMES = ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S"]
MARKUP = ["{}", "{}", "<b>{}</b>", " {}&nbsp;", "{}[sound:x.mp3]"]
DECOYS = {
    "used_hint": lambda chance: str(chance.randint(0, 1)),
    "is_premium": lambda chance: chance.choice(["true", "false"]),
    "platform": lambda chance: chance.choice(["ios", "web"]),
    "attempt": lambda chance: str(chance.randint(2, 5)),
    "notes": lambda chance: chance.choice(["", 'said "no", twice']),
    "session_id": lambda chance: f"s{chance.randint(1, 5)}",
}
CAUSES = "day and month|could each be|no column has a usual name|`encoding`"


def written(chance):
    """The file's bytes, and its answers."""
    code_page, start = chance.choice([*WORDS]), datetime(2024, 3, chance.choice([1, 10, 10, 10]), tzinfo=UTC)
    learners = chance.sample(["007", "7", "ann", "bob@school.test", "x-9"], chance.randint(2, 5))
    times = {learner: start + timedelta(hours=chance.randint(0, 200)) for learner in learners}
    log = [(each, word, chance.randint(0, 1), times[each]) for each in learners for word in WORDS[code_page]]
    header = {role: chance.choice(names) for role, names in HEADERS.items()}
    outcome, time, markup = chance.choice(OUTCOMES), chance.choice(TIMES), chance.choice(MARKUP)
    layout, rows = chance.choice(["long", "long", "wide", "scored", "statements"]), {}
    for learner, word, right, when in log:
        row = {header["learner"]: learner, header["timestamp"]: when.strftime(time)}
        if layout == "long":
            rows[learner, word] = row | {header["word"]: markup.format(word), header["correct"]: outcome[right]}
        elif layout == "statements":
            row = {"actor.account.name": learner, "verb.id": "http://adlnet.gov/expapi/verbs/answered"}
            row |= {"object.definition.name.und": markup.format(word), "result.success": outcome[right]}
            rows[learner, word] = row | {"timestamp": when.strftime(time)}
        elif layout == "scored":
            rows.setdefault(learner, row).update(
                {word: chance.choice(["True", "False"]), f"{word} [Score]": outcome[right]}
            )
        else:
            rows.setdefault(learner, row)[word] = outcome[right]
    # In a wide table, a flag that is written like the outcomes cannot be told from a word.
    decoys = chance.sample([*DECOYS][2 * (layout == "wide") :], chance.randint(0, 3))
    table = pl.DataFrame([row | {name: DECOYS[name](chance) for name in decoys} for row in rows.values()])
    table = table.select(chance.sample(table.columns, table.width))
    if chance.random() < 0.3:
        return chance.choice([table.write_ndjson(), json.dumps({"data": table.to_dicts()})]).encode(), log
    text = table.write_csv(separator=chance.choice(",;\t"), line_terminator=chance.choice(["\n", "\r\n"]))
    return (chance.choice(["", "Export\n\n"]) + text).encode(chance.choice([code_page, "utf-8-sig", "utf-16"])), log


@pytest.mark.parametrize(
    "seeds", [range(30), pytest.param(range(30, 1_000), marks=pytest.mark.soak)], ids=["few", "many"]
)
def test_a_log_is_read_exactly_or_refused_with_the_cause(exports, seeds):
    read = 0
    for seed in seeds:
        content, log = written(random.Random(seed))
        try:
            rows = exports.read(content).select("learner", "word", "correct", "timestamp").rows()
        except VpdmError as refusal:
            assert pl.Series([str(refusal)]).str.contains(CAUSES).item(), (seed, refusal)
            continue
        assert sorted(rows) == sorted(log), (seed, content)
        read += 1
    assert read > 0.7 * len(seeds)
