"""Erasing learners from a home and its registry.

The ids lie in `forgetting.json` from before the first change until after the last. Each part can be done again, so
whatever next takes its turn on the home finishes an erasure that was cut short.
"""

import shutil
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast
from urllib.parse import unquote

import polars as pl
import tomlkit
from tomlkit.items import Array

from ..pipeline.home import Home
from ..pipeline.inbox import Inbox, last_admitted
from ..pipeline.plans import read_precedents, rename_owners
from ..registry.addresses import embedded_database, is_embedded
from ..settings import given_settings
from ..storage import read_json, replacing, write_json
from .forgotten import UNFINISHED_ERASURE, Forgotten
from .leftovers import still_naming
from .logs import Logs, Survey, drafts, record_clean
from .mentions import Mentions
from .monitoring import erase_scores, own_groups, remove_pupils, scored_among
from .records import redact_records
from .results import clear_store, others_in, stored_answers

if TYPE_CHECKING:
    from ..registry.erasing import Versions


@dataclass
class ErasureOutcome:
    logs: Survey
    erased: set[str] = field(default_factory=set)
    already: set[str] = field(default_factory=set)  # forgotten before, and found nowhere
    unknown: set[str] = field(default_factory=set)
    only_excluded: set[str] = field(default_factory=set)  # in `exclude_learners`, and with no answers
    versions: dict[int, str] = field(default_factory=dict)  # whether each was changed or deleted
    were_excluded: bool = False
    outside: list[Path] = field(default_factory=list)
    foreign_versions: list[int] = field(default_factory=list)
    has_registry: bool = False
    leftovers: list[Path] = field(default_factory=list)


def forget(home: Home, learners: Collection[str] = ()) -> ErasureOutcome:
    """These, and any whose erasure was cut short. The caller has its turn on the home."""
    settings, before, journal = home.settings(), Forgotten.read(home), home.root / UNFINISHED_ERASURE
    begun = read_json(journal) if journal.exists() else {"learners": [], "files": []}
    asked = {*_as_ids(learners), *begun["learners"]}
    versions = _versions(home)
    with drafts(home) as scratch:
        logs = Logs(home, settings, before.plus(asked))
        survey = logs.survey(logs.files(), scratch)
        in_logs = [done.answers for done in survey.rewrites if done.answers is not None]
        answers = pl.concat([stored_answers(home, asked), *in_logs])
        found = set[str]().union(begun["learners"], answers["learner"], *(done.learners for done in survey.rewrites))
        found |= scored_among(home, asked)
        if versions and asked - found:
            found |= asked & versions.learners()
        excluded = asked.intersection(settings.exclude_learners)
        outcome = ErasureOutcome(survey, only_excluded=excluded - found, were_excluded=bool(excluded))
        found |= excluded
        outcome.erased, outcome.already = asked & found, before.among(asked - found)
        outcome.unknown, outcome.outside = asked - found - outcome.already, logs.outside()
        outcome.has_registry, outcome.foreign_versions = versions is not None, versions.foreign if versions else []
        if outcome.erased:
            gone = found | outcome.already
            files = sorted({*begun["files"], *_named_after_them(home, survey), *own_groups(home, gone) - survey.others})
            write_json(journal, {"learners": sorted(gone), "files": files})
            (forgotten := before.plus(gone)).write(home)
            _forget_owners(home, forgotten, gone)
            stay = {*Inbox(home, settings).files()} - {_inbox_name(home, done.path) for done in survey.rewrites}
            mentions = Mentions(gone, {*survey.others, *stay, str(home.root)}, files)
            if versions:
                outcome.versions = _rid_versions(home, versions, gone, answers, survey, mentions)
            clear_store(home, gone, {done.content: done for done in survey.rewrites}, mentions)
            for done in survey.rewrites:
                logs.replace(done)
            record_clean(home, survey.clean)
            erase_scores(home, gone, mentions)
            remove_pupils(home, gone)
            redact_records(home, mentions)
            _stop_excluding(home, gone)
            journal.unlink()
    outcome.leftovers = still_naming(home, settings, asked, survey)
    return outcome


def _as_ids(learners: Collection[object]) -> tuple[str, ...]:
    return given_settings({"exclude_learners": [*learners]}).exclude_learners


def _forget_owners(home: Home, forgotten: Forgotten, learners: set[str]) -> None:
    """An Anki collection is known by its reviews, so it may come back under any name, and must be left out then."""
    owners = learners.intersection(owner.learner for owner in read_precedents(home, "").owners)
    if stand_ins := {learner: forgotten.stand_in(learner) for learner in owners}:
        forgotten.plus(stand_ins.values()).write(home)
        rename_owners(home, stand_ins)


def _versions(home: Home) -> "Versions | None":
    if is_embedded(home) and not embedded_database(home).exists():
        return None

    from ..registry.erasing import Versions

    return Versions(home)


def _named_after_them(home: Home, survey: Survey) -> set[str]:
    """The names in the inbox that go with them, since records name logs."""
    names = ((_inbox_name(home, done.path), done.learners) for done in survey.rewrites if not done.draft)
    return {name for name, learners in names if any(learner in unquote(name) for learner in learners)}


def _inbox_name(home: Home, path: Path) -> str:
    return path.relative_to(home.logs).as_posix() if path.is_relative_to(home.logs) else ""


def _rid_versions(
    home: Home, versions: "Versions", learners: set[str], answers: pl.DataFrame, survey: Survey, mentions: Mentions
) -> dict[int, str]:
    from ..migrations.repackaging import repackage
    from .versions import Erasure

    logs = {
        file["content"]: (file["content"], others_in(home, file, learners).select(pl.len()).collect().item())
        for file in last_admitted(home).values()
    }
    names = {}
    for done in survey.rewrites:
        logs[done.content] = done.new_content, done.profile["rows"] if done.profile else 0
        names[_inbox_name(home, done.path)] = _inbox_name(home, home.root / done.name) if done.draft else ""
    changed = versions.erase(learners, partial(repackage, home), Erasure(learners, answers, logs, names, mentions))
    versions.change_text(mentions.in_cell)
    return changed


def _stop_excluding(home: Home, learners: set[str]) -> None:
    """Take them out of `exclude_learners`, and leave the rest of vpdm.toml as it is written."""
    if learners.isdisjoint(home.settings().exclude_learners):
        return
    file = home.settings_file.resolve()
    document = tomlkit.parse(file.read_bytes().decode("utf-8-sig"))
    if not isinstance(document["exclude_learners"], Array):
        document["exclude_learners"] = [document["exclude_learners"]]
    ids = cast(Array, document["exclude_learners"])
    for at, learner in reversed([*enumerate(_as_ids(ids.unwrap()))]):
        if learner in learners:
            del ids[at]
    with replacing(file) as draft:
        draft.write_bytes(tomlkit.dumps(document).encode())
        shutil.copymode(file, draft)
