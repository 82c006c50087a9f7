"""`vpdm forget` on homes that have logs and no models."""

import gzip
import io
import json
import sqlite3
from contextlib import closing

import polars as pl
import pytest
import xlsxwriter

from tests.erasure.searching import holding
from tests.pipeline.conftest import Site
from vpdm_pipeline.erasure.logs import keep_out
from vpdm_pipeline.logs.merge import merge_logs
from vpdm_pipeline.pipeline.admission import admit
from vpdm_pipeline.pipeline.fetching import fetch_sources
from vpdm_pipeline.pipeline.inbox import Inbox
from vpdm_pipeline.pipeline.ledger import Ledger
from vpdm_pipeline.promotion.verdict import Verdict

GONE, NEXT, ALIKE = "zq-4711", "yv-0815", "zq-47110"
LOG = pl.DataFrame(
    {
        "user": [[GONE, NEXT, ALIKE, "ann"][at % 4] for at in range(40)],
        "word": [f"café{'s' * (at % 7)}" for at in range(40)],
        "correct": [at % 3 % 2 for at in range(40)],
        "timestamp": [f"2024-03-01T10:{at:02}:00Z" for at in range(40)],
        "device": [f'a "phone",\nnumber {at}' for at in range(40)],
    }
)
PLAIN = LOG.drop("device")


def parquet(table):
    table.write_parquet(content := io.BytesIO())
    return content.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, table in sheets.items():
            table.write_excel(book, sheet := book.add_worksheet(name))
            if name == "hidden":
                sheet.hide()
    return content.getvalue()


def slam(labels):
    head = "# prompt:Hola\n# user:{0}  countries:CA  days:0.{1}  client:ios  session:lesson  format:listen  time:11\n"
    rows = enumerate(LOG.select("user", "word", "correct").rows())
    return "".join(f"{head.format(u, n)}t{n} {w} X _ root 0{f' {c}' * labels}\n\n" for n, (u, w, c) in rows).encode()


KINDS = {
    "a.csv": LOG.write_csv().encode(),
    "a.csv.gz": gzip.compress(LOG.write_csv().encode()),
    "windows.csv": ("Export of March\n\n" + PLAIN.write_csv(separator=";")).replace("\n", "\r\n").encode("cp1252"),
    "wide characters.tsv": PLAIN.write_csv(separator="\t").encode("utf-16"),
    "a.jsonl": LOG.write_ndjson().encode(),
    "a.json": json.dumps({"page": 1, "data": LOG.to_dicts(), "more": False}).encode(),
    "a.parquet": parquet(LOG.with_columns(pl.col("timestamp").str.to_datetime(time_zone="UTC"))),
    "a.parquet.gz": gzip.compress(parquet(LOG)),
    "a.xlsx": workbook(answers=LOG, roster=LOG.select("user").unique(maintain_order=True), hidden=LOG),
    "wide.csv": f"id,cat,dog,name\n{GONE},1,0,1\n{NEXT},1,1,0\nann,0,1,1\nbob,0,0,1\n".encode(),
    "slam.txt": slam(labels=True),
}


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "a home [é]")
    site.home.create()
    return site


def put(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def inbox(site):
    return Inbox(site.home, site.home.settings())


def answers(site):
    parsed, merged = [inbox(site).parse(path).folder for path in inbox(site).files().values()], site.root.parent / "all"
    merge_logs(parsed, merged, ())
    return pl.read_parquet(merged).sort(pl.all())


def without(rows, *learners):
    assert set(learners) <= set(rows["learner"])
    return rows.filter(~pl.col("learner").is_in(learners))


@pytest.mark.parametrize("name", KINDS)
def test_a_log_is_replaced_by_its_other_rows_and_its_old_export_changes_nothing(name, site, tmp_path):
    path, export = (put(folder, name, KINDS[name]) for folder in (site.home.logs, tmp_path))
    before, ignored = answers(site), inbox(site).parse(path).facts["ignored"]
    (reading,) = inbox(site).readings().values()
    Ledger(site.home).write(reading, Verdict(name, "held", {"rows": len(before)}, reasons=["Inverted."]))
    for learner in (GONE, NEXT):
        assert f"logs/{name}: " in site.ok("forget", learner).out
    assert answers(site).equals(after := without(before, GONE, NEXT))
    assert inbox(site).parse(path).facts["ignored"] == ignored

    rest = path.read_bytes()
    assert [*admit(inbox(site), [export])] == [name]
    put(site.home.logs, name, KINDS[name])
    keep_out(site.home, site.home.settings())
    assert path.read_bytes() == rest and export.read_bytes() == KINDS[name]
    assert site.ok("logs").out.splitlines()[2].split()[-3:] == ["held", str(len(after)), "Inverted."]
    assert holding(site.root, NEXT) == [] and not (site.root / "originals").exists()


def test_text_keeps_its_other_lines_byte_for_byte(site):
    lines = [f"{GONE},skipped,skip,en", f"{GONE},elsewhere,1,de", f"{GONE},bad,7,en", f'{GONE},"open,1,en', GONE]
    others = ["ann,skipped,skip,en", "ann,elsewhere,1,de", "ann,bad,7,en", 'ann,"open,1,en', "ann,cat,1,en"]
    path = put(site.home.logs, "a.csv", "\r\n".join(["user,word,correct,course", *lines, *others, ""]))
    site.configure("[outcomes]", 'skip = ["skip"]', "[logs]", "max_bad_share = 0.9", 'where = { course = "en" }')
    site.ok("forget", GONE)
    assert path.read_bytes() == "\r\n".join(["user,word,correct,course", *others, ""]).encode()


def test_a_slam_key_loses_their_labels(site):
    put(site.home.logs, "a.dev", slam(labels=False))
    key = put(site.home.logs, "a.dev.key", "".join(f"t{at} {correct}\n" for at, correct in enumerate(LOG["correct"])))
    before = answers(site)
    site.ok("forget", GONE)
    assert answers(site).equals(without(before, GONE)) and len(key.read_text().splitlines()) == 30


@pytest.mark.parametrize("kind", [lambda table: table.write_csv(), parquet, lambda table: workbook(marks=table)])
def test_the_rows_of_a_table_without_ids_keep_their_names_and_their_other_columns(kind, site, tmp_path):
    table = pl.DataFrame({"cat": [1, 0, 1, 1], "dog": [0, 0, 1, 1], "student": [1, 0, 0, 1], "toeic": [405, 9, 7, 555]})
    path, export = (put(folder, "wide", kind(table)) for folder in (site.home.logs, tmp_path))
    first, second, *_ = (before := answers(site))["learner"].unique(maintain_order=True)
    site.ok("forget", first)
    site.ok("forget", second)
    admit(inbox(site), [export])
    assert answers(site).equals(without(before, first, second))
    assert inbox(site).parse(path).facts["ignored"] == ["toeic"]


@pytest.mark.parametrize("settings", ["", '[outcomes]\ncorrect = [0]\nwrong = [1]\n[logs]\nwhere = { course = "en" }'])
def test_rows_that_were_read_with_the_help_of_theirs_are_read_as_before(settings, site):
    rows = [f"{GONE},cat,1,25/03/2024,en,a", "ann,cat,0,04/03/2024,en,b", f"{NEXT},dog,1,05/03/2024,en,c"]
    put(site.home.logs, "a.csv", "\n".join(["user,word,correct,date,course,device", *rows, ""]))
    site.configure(settings)
    before = answers(site)
    (site.root / "plans.json").unlink()  # as before its first run
    assert "originals/" in site.ok("forget", GONE).out
    assert answers(site).equals(without(before, GONE))
    site.ok("forget", NEXT)
    assert [path.read_text().splitlines()[1:] for path in site.root.glob("originals/*/a.csv")] == [[rows[1]]]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.with_columns(correct=pl.lit("?")).write_csv(),
        PLAIN.write_csv()[:-25],
        PLAIN.write_ndjson()[:-25],
        PLAIN.write_csv() + "\0" * 100,
        parquet(PLAIN.rename({"word": "what"})),
    ],
    ids=["bad rows", "cut", "cut JSON Lines", "zeros", "Parquet"],
)
def test_a_refused_log_loses_their_rows_too(content, site):
    put(site.home.logs, "a", content.replace(ALIKE, "bob") if isinstance(content, str) else content)
    assert "10 rows taken out" in site.ok("forget", NEXT).out
    assert (holding(site.root, NEXT), holding(site.root, GONE)) == ([], ["logs/a"])


def test_a_log_whose_learners_cannot_be_told_is_named_and_left_whole(site):
    put(site.home.logs, "a.csv", PLAIN.write_csv())
    path = put(site.home.logs, "b.csv", text := PLAIN.rename({"user": "who"}).with_columns(by=pl.lit(NEXT)).write_csv())
    result = site.vpdm("forget", NEXT)
    assert result.status == 2 and "logs/b.csv" in result.err and path.read_text() == text


@pytest.mark.parametrize("learner", [NEXT, "84213977"])
def test_exports_and_notes_in_the_home_are_named(site, learner):
    log = PLAIN.with_columns(pl.col("user").replace(NEXT, learner))
    put(site.home.logs, "a.csv", log.with_row_index("n", 84213970).write_csv())
    for name, content in {"b.parquet": parquet(log), "c.xlsx": workbook(a=log), f"d_{learner}.txt": ""}.items():
        put(site.root, name, content)
    result = site.vpdm("forget", learner)
    assert result.status == 2 and f"stands in b.parquet, c.xlsx, d_{learner}.txt, where" in result.err


def test_an_excluded_id_that_has_no_answers_is_reported(site):
    put(site.home.logs, "a.csv", PLAIN.write_csv())
    site.configure(f'exclude_learners = ["{NEXT.upper()}"]')
    result = site.vpdm("forget", NEXT.upper())
    assert result.status == 2 and "matches nobody's answers" in result.err


def test_ids_go_from_the_names_of_files_and_folders(site):
    for learner in (GONE, ALIKE, f"{GONE}-b", "ann"):
        rows = PLAIN.filter(user="ann").drop("user").write_csv()
        put(site.home.logs, f"{learner}.csv", rows)
        put(site.home.logs, f"user={learner}/day=1/part-0.csv", rows.replace("café", "tea"))
        put(site.home.logs, f"user={learner}/day=1/_SUCCESS", "")
    put(site.home.logs, f"class of {GONE}.csv", PLAIN.filter(pl.col("user") != GONE).write_csv().replace("é", "e"))
    site.configure("[logs]", "learner_from_file_name = true")
    before = answers(site)
    site.ok("forget", GONE, "ann")
    assert answers(site).equals(without(before, GONE, "ann"))
    names = [path.name.removeprefix("user=").removesuffix(".csv")[:19] for path in site.home.logs.iterdir()]
    assert sorted(names) == ["class of forgotten-", *[f"{GONE}-b"] * 2, *[ALIKE] * 2]


def test_removed_logs_and_test_logs_are_rewritten_and_one_outside_is_named(site, tmp_path):
    for folder, name in ((site.root, "removed/1/a.csv"), (site.root, "test.csv"), (tmp_path, "outside.csv")):
        put(folder, name, PLAIN.write_csv())
    site.configure('test_logs = ["test.csv", "../outside.csv"]')
    assert f"{tmp_path / 'outside.csv'}, outside the home" in site.ok("forget", NEXT).out
    assert holding(tmp_path, NEXT) == ["outside.csv"]


def test_a_short_id_takes_only_its_own_rows_and_a_doubt_is_told(site):
    rows = "1,one,1\n11,1,1\n21,one,1\n01,one,0\n"
    sound, unclear = (
        put(site.home.logs, "1.csv", "user,word,correct\n" + rows),
        put(site.home.logs, "b", "a,b,c\n" + rows),
    )
    result = site.vpdm("forget", "1")
    assert (result.status, "logs/b" in result.err) == (2, True)
    assert sound.read_text().splitlines()[1:] == rows.splitlines()[1:] and unclear.read_text().endswith(rows)
    unclear.unlink()
    assert "Already forgotten" in site.ok("forget", "1").out


def test_what_it_cannot_rewrite_is_named(site):
    put(site.home.logs, "a.csv", PLAIN.write_csv())
    put(site.home.logs, "cut.json", PLAIN.write_json()[:-20])
    put(site.home.logs, "cut.gz", gzip.compress(PLAIN.write_csv().encode())[:60])
    put(site.root, "notes.txt", f"Ask {NEXT}.")
    result = site.vpdm("forget", NEXT)
    assert result.status == 2 and "logs/cut.json, notes.txt" in result.err and "logs/cut.gz" in result.out


def test_an_id_that_matches_nobody_is_reported_and_not_recorded(site):
    path = put(site.home.logs, "a.csv", PLAIN.write_csv())
    result = site.vpdm("forget", "Ann", GONE)
    assert result.status == 2 and "'Ann'" in result.err and f"Forgot {GONE}." in result.out
    path.write_text("user,word,correct\nAnn,cat,1\n")
    keep_out(site.home, site.home.settings())
    assert "Ann" in path.read_text()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('[\n  "bot",  # a crawler\n  "zq-4711",  # zq-4711 asked\n  7,\n]', '[\n  "bot",  # a crawler\n]'),
        ('["bot", 7, "zq-4711"]', '["bot"]'),
        ('"zq-4711"', "[]"),
    ],
)
def test_the_id_leaves_exclude_learners_and_the_comments_stay(before, after, site):
    put(site.home.logs, "a.csv", f"user,word,correct\n7,cat,1\n{GONE},cat,1\nann,cat,1\n")
    settings = "# Ours\nexclude_learners = {}  # see the wiki\n\n[gate]\nmargin   = 0.01\n"
    site.configure(settings.format(before))
    site.ok("forget", GONE, "7")
    assert site.home.settings_file.read_text() == settings.format(after)


def fetch(site):
    fetch_sources(site.home, site.home.settings())
    keep_out(site.home, site.home.settings())


def test_a_database_does_not_bring_them_back(site, tmp_path):
    def execute(statement, *rows):
        with closing(sqlite3.connect(tmp_path / "app.db")) as database, database:
            database.executemany(statement, rows) if rows else database.execute(statement)

    execute("CREATE TABLE answers (id, user, word, correct)")
    insert, rows = "INSERT INTO answers VALUES (?, ?, ?, ?)", PLAIN.drop("timestamp").with_row_index().rows()
    execute(insert, *rows[:1], *rows[2:30])
    source = f'name = "app"\nurl = "sqlite:///{tmp_path}/app.db"\nquery = "SELECT * FROM answers"\ncursor = "id"'
    site.configure("[[sources]]", source)
    fetch(site)
    site.ok("forget", NEXT)
    assert sum(len(pl.read_parquet(path, glob=False)) for path in site.home.sources.glob("app/hashes/*")) == 22
    execute(insert, rows[1], *rows[30:])  # a late row has the old ones read again
    fetch(site)
    assert holding(site.root, NEXT) == [] and len(answers(site)) == 30


def test_an_object_that_grows_still_replaces_its_copy_and_one_named_after_them_is_struck_off(site, tmp_path):
    rows = PLAIN.drop("timestamp").write_csv().splitlines(keepends=True)
    put(tmp_path, "bucket/all.csv", "".join(rows[:21]))
    put(tmp_path, f"bucket/user={NEXT}/1.csv", "word,correct\ncat,1\n")
    site.configure("[[sources]]", 'name = "app"', f'url = "file://{tmp_path}/bucket/"')
    fetch(site)
    site.ok("forget", NEXT)
    assert holding(site.root, NEXT) == []
    for count in (31, 41):
        put(tmp_path, "bucket/all.csv", "".join(rows[:count]))
        fetch(site)
    assert holding(site.root, NEXT) == [] and len(answers(site)) == 30


def test_a_log_that_was_held_and_deleted_is_still_held_when_it_is_given_again(site, tmp_path):
    export, kept = put(tmp_path, "a.csv", KINDS["a.csv"]), put(site.home.logs, "b.csv", PLAIN.write_csv())
    reading = inbox(site).parse(export).facts["reading"]
    Ledger(site.home).write(reading, Verdict("a.csv", "held", {"rows": 40}))
    site.ok("forget", GONE)
    kept.unlink()
    admit(inbox(site), [export])
    assert site.ok("logs").out.splitlines()[2].split() == ["a.csv", "held", "30"]
