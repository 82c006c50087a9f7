"""`vpdm logs`, `vpdm rollback` and `vpdm promote`."""

from dataclasses import replace

from tabulate import tabulate

from ..errors import VpdmError
from ..pipeline.home import Home
from ..pipeline.inbox import Inbox, log_digest
from ..pipeline.ledger import Ledger
from ..pipeline.store import Store
from ..registry.versions import Registry


def manage_logs(home: Home, accept: list[str], remove: list[str]) -> None:
    inbox, ledger = Inbox(home, home.settings()), Ledger(home)
    for name in accept:
        reading = inbox.reading(path := inbox.find(name), log_digest(path))
        verdict = ledger.read().get(reading)
        if verdict is None or verdict.status == "passed":
            raise VpdmError(f"{name} is not held back, so there is nothing to accept. `vpdm logs` gives its status.")
        ledger.write(reading, replace(verdict, status="accepted"))
        print(f"Accepted {name}. The next run trains on it.")
    for name in remove:
        print(f"Moved {name} to {inbox.take_out(name)}. The next run goes without it.")
    if not accept and not remove:
        _list_logs(home, inbox, ledger)


def _list_logs(home: Home, inbox: Inbox, ledger: Ledger) -> None:
    verdicts, readings = ledger.read(), inbox.readings()
    last = Store(home).latest("raw_logs")
    refused = last.facts["refused"] if last else {}
    rows: list[tuple[str, ...]] = []
    for name in inbox.files():
        if verdict := verdicts.get(readings.get(name, "")):
            note = " ".join(verdict.reasons or verdict.warnings)
            rows.append((name, verdict.status, f"{verdict.profile['rows']:,}", note))
        else:
            rows.append((name, "refused" if name in refused else "not screened", "", refused.get(name, "")))
    headers = ["file", "status", "answers", "note"]
    print(tabulate(rows, headers, disable_numparse=True) if rows else f"The inbox, {home.logs}, is empty.")


def roll_back(home: Home) -> None:
    old, new = _registry(home).roll_back()
    print(f"Version {new.number} ({new.model}) is the champion again, in place of version {old.number} ({old.model}).")
    _moved(home)


def promote(home: Home, number: int) -> None:
    old, new = _registry(home).promote(number)
    if old == new:
        print(f"Version {new.number} is the champion already.")
        return
    in_place = f", in place of version {old.number} ({old.model})" if old else ""
    print(f"Version {new.number} ({new.model}) is the champion{in_place}. Its tags record that this was by hand.")
    _moved(home)


def _registry(home: Home) -> Registry:
    if not home.root.is_dir():
        raise VpdmError(f"There is no home at {home.root}. Name one with --home.")
    return Registry(home)


def _moved(home: Home) -> None:
    Store(home).mark_outdated("champion")
    print("`vpdm serve` follows within seconds. `mlflow models serve` keeps its version until it is restarted.")
