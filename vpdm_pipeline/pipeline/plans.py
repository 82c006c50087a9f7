"""How a home's logs have been read, which later ones follow. It names Anki's learners, so it is never pruned."""

from collections.abc import Mapping

from ..logs.precedents import Owner, Precedent, Precedents
from ..storage import reading_record, write_json
from .home import Home

FILE = "plans.json"


def read_precedents(home: Home, settings: str) -> Precedents:
    """The tables are those that were read by the settings with this digest."""
    tables, owners = _read(home)
    return Precedents(tables.get(settings, []), owners)


def record_precedents(home: Home, settings: str, new: Precedents) -> None:
    with home.lock("plans"):
        tables, owners = _read(home)
        old = Precedents(tables.get(settings, []), owners)
        if (both := old.plus(new)) != old:
            write_json(home.root / FILE, {"tables": tables | {settings: both.tables}, "owners": both.owners})


def rename_owners(home: Home, names: Mapping[str, str]) -> None:
    with home.lock("plans"):
        tables, owners = _read(home)
        if any(owner.learner in names for owner in owners):
            owners = [owner._replace(learner=names.get(owner.learner, owner.learner)) for owner in owners]
            write_json(home.root / FILE, {"tables": tables, "owners": owners})


def _read(home: Home) -> tuple[dict[str, list[Precedent]], list[Owner]]:
    if not (home.root / FILE).exists():
        return {}, []
    with reading_record(home.root / FILE, "logs are read afresh, and Anki's learners may be renamed") as stored:
        tables = {settings: [Precedent(*table) for table in some] for settings, some in stored["tables"].items()}
        return tables, [Owner(*owner) for owner in stored["owners"]]
