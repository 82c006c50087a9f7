import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import pytest
from anki.collection import Collection

from tests.erasure.searching import holding
from tests.logs.anki_profiles import DAY, Profile
from vpdm_pipeline.erasure.forget import forget
from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.logs import source
from vpdm_pipeline.pipeline.admission import admit
from vpdm_pipeline.pipeline.home import Home
from vpdm_pipeline.pipeline.inbox import Inbox
from vpdm_pipeline.settings import Settings

START = 1_700_000_000_000
OAK = '<b>Oak</b>[sound:oak.mp3]<img src="tree.jpg">'


def reviews(first, count=4):
    return [("oak", 0, 3, START + first + day * DAY) for day in range(count)]


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    profile = Profile(tmp_path_factory.mktemp("anki") / "ann")
    buttons = [(OAK, 0, 1), (OAK, 0, 2), (OAK, 1, 3), ("007", 0, 4), ("gone", 0, 3)]
    profile.study([(*each, START + day * DAY) for day, each in enumerate(buttons)])
    profile.reschedule(OAK)
    profile.delete("gone")
    return profile


@pytest.mark.parametrize(
    ("name", "legacy"),
    [
        ("", False),
        ("ann.apkg", False),
        ("ann.apkg", True),
        ("ann.colpkg", False),
        ("ann.colpkg", True),
        ("ann/backups/backup-2024-05-01-10.00.00.colpkg", False),
        ("ann/collection-2024-05-01@10-00-00.colpkg", False),
    ],
)
def test_every_form_of_a_collection_gives_its_answers(exports, ann, tmp_path, name, legacy):
    path = ann.export(tmp_path / name, legacy) if name else ann.path
    before = {file: file.read_bytes() for file in path.parent.iterdir() if file.is_file()}
    log = exports.read(path, outcomes={"correct": [1]}, columns={"word": "deck"})
    expected = [("oak", "Card 1", 0), ("oak", "Card 1", 1), ("oak", "Card 2", 1)]
    assert log.select("word", "format", "correct").rows() == [*expected, ("007", "Card 1", 1)]
    assert log.select("learner", "timestamp", "response_time").row(0) == (
        "ann",
        datetime.fromtimestamp(START / 1e3, UTC),
        1.5,
    )
    assert {file: file.read_bytes() for file in path.parent.iterdir() if file.is_file()} == before


@pytest.mark.parametrize("legacy", [False, True])
def test_the_sort_field_is_the_word_and_a_deck_has_its_subdecks(exports, tmp_path, legacy):
    collection = Collection(str((profile := Profile(tmp_path / "ann").study(reviews(0))).path))
    kind = collection.models.by_name("Basic (and reversed card)")
    collection.models.set_sort_index(kind, 1)
    collection.models.save(kind)
    collection.set_deck(collection.find_cards(""), collection.decks.id("Trees::Unit 1"))
    collection.close()
    package = profile.export(tmp_path / "ann.apkg", legacy)
    assert exports.read(package, where={"deck": "Trees"})["word"].to_list() == ["its meaning"] * 4
    assert exports.read(package, where={"subdeck": "Trees::Unit 2"}).is_empty()


def learners(exports, inbox):
    parsed = [pl.read_parquet(inbox.parse(path).folder / "rows.parquet") for path in inbox.files().values()]
    return sorted(pl.concat(parsed).unique("event").group_by("learner").len().rows())


def test_two_people_never_merge_and_a_later_export_is_the_same_person(exports, tmp_path):
    inbox, shared = Inbox(Home(tmp_path / "home"), Settings()), reviews(0, 2)
    one = Profile(tmp_path / "one" / "User 1").study(shared + reviews(1))
    other = Profile(tmp_path / "other" / "User 1").study(shared + reviews(2, 5))
    admit(inbox, [one.path, other.path])
    admit(inbox, [one.study(reviews(9 * DAY)).export(tmp_path / "Downloads" / "Trees.apkg"), one.path])
    (first, its_answers), (second, others) = learners(exports, inbox)
    assert (first, its_answers, second[:7], others) == ("User 1", 10, "User 1-", 7)


def test_a_forgotten_collection_does_not_come_back_under_another_name(exports, tmp_path):
    inbox = Inbox(Home(tmp_path / "home"), Settings())
    gone, stays = (Profile(tmp_path / name).study(reviews(at)) for at, name in enumerate(["zelda-7731", "bob"]))
    admit(inbox, [gone.path, stays.export(tmp_path / "bob.apkg")])
    assert forget(inbox.home, ["zelda-7731"]).erased == {"zelda-7731"}
    admit(inbox, [gone.export(tmp_path / "Trees.apkg")])
    assert learners(exports, inbox) == [("bob", 4)] and holding(inbox.home.root, "zelda-7731") == []


def test_a_collection_that_anki_has_open_is_refused(exports, tmp_path):
    collection = Collection(str((profile := Profile(tmp_path / "ann").study(reviews(0))).path))
    collection.sched.answerCard(collection.sched.getCard(), 3)
    with pytest.raises(VpdmError, match="Close Anki"):
        exports.read(profile.path)
    collection.close()
    assert len(exports.read(profile.path)) == 5


def test_what_is_no_whole_collection_is_refused_with_the_cause(exports, ann, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "app.db")) as database:
        database.execute("CREATE TABLE answers (word)")
    with zipfile.ZipFile(tmp_path / "cut.apkg", "w") as archive:
        archive.writestr("collection.anki21", ann.path.read_bytes()[:9_000])
    causes = {"app.db": "not Anki's", "cut.apkg": "not a whole Anki collection"}
    causes[Profile(tmp_path / "new").study([]).path] = "no reviews"
    for name, cause in causes.items():
        with pytest.raises(VpdmError, match=cause):
            exports.read(tmp_path / name)
    monkeypatch.setattr(source, "MAX_WHOLE_BYTES", 20_000)
    with pytest.raises(VpdmError, match="over the limit"):
        exports.read(ann.export(tmp_path / "ann.apkg"))
