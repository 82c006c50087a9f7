"""What a registered version holds: the predictor, the diagnoser where that is another model, and some settings."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..errors import VpdmError
from ..fitting.fitted import Fitted
from ..logs.writing import link_folder
from ..models.catalog import DIAGNOSER
from ..object_stores import scheme_of
from ..storage import read_json, write_json
from .service import Vpdm

SETTINGS = "settings.json"


@dataclass(frozen=True)
class Bundle:
    """The fits are folders."""

    predictor: Path
    diagnoser: Path | None
    never_ask: Sequence[str] = ()
    language: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    timezone: str = "UTC"

    @classmethod
    def read(cls, folder: Path) -> Self:
        diagnoser = folder / "diagnoser"
        return cls(folder / "predictor", diagnoser if diagnoser.exists() else None, **read_json(folder / SETTINGS))

    def write(self, folder: Path) -> None:
        link_folder(self.predictor, folder / "predictor")
        if self.diagnoser:
            link_folder(self.diagnoser, folder / "diagnoser")
        _write_settings(folder, self)

    def load(self, version: str | None = None) -> Vpdm:
        fitted = Fitted.load(self.predictor)
        diagnoser = fitted if fitted.name == DIAGNOSER else Fitted.load(self.diagnoser) if self.diagnoser else None
        return Vpdm(fitted, diagnoser, version, self.never_ask, self.language, self.metrics, self.timezone)


def metrics_of(facts: Mapping[str, Any]) -> dict[str, float]:
    """Those of a training's facts that describe the model."""
    return {name: value for name, value in facts.items() if isinstance(value, float) and name != "seconds"}


def is_bundle(folder: Path) -> bool:
    return (folder / "predictor" / "model.json").exists()


def load_bundle(folder: Path, version: str | None = None, never_ask: Sequence[str] | None = None) -> Vpdm:
    """Of any format. See registry/served.py."""
    from ..migrations.models import current_bundle

    with current_bundle(folder) as current:
        bundle = Bundle.read(current)
        return (bundle if never_ask is None else replace(bundle, never_ask=never_ask)).load(version)


def save_bundle(vpdm: Vpdm, folder: Path) -> None:
    """Whole or not at all. It replaces a saved model, and nothing else."""
    if scheme_of(str(folder)):
        raise VpdmError("A model is saved to a folder on a disk. Save it there, and copy the folder to the store.")
    folder = folder.expanduser().resolve()
    held = (
        {path.name for path in folder.glob("[!.]*")} if folder.is_dir() else {folder.name} if folder.exists() else set()
    )
    if held - ({"predictor", "diagnoser", SETTINGS} if is_bundle(folder) else set()):
        raise VpdmError(f"{folder} holds something other than a saved model. Name a new folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "new")
        vpdm.predictor.save(draft / "predictor")
        if vpdm.diagnoser and vpdm.diagnoser is not vpdm.predictor:
            vpdm.diagnoser.save(draft / "diagnoser")
        _write_settings(draft, vpdm)
        folder.mkdir(mode=0o700, exist_ok=True)  # a model holds its learners' answers
        for old in sorted(folder.glob("[!.]*"), key=lambda path: path.name != "predictor"):
            old.rename(Path(scratch, old.name))
        for new in sorted(draft.iterdir(), key=lambda path: path.name == "predictor"):  # by which it is recognised
            new.rename(folder / new.name)


def _write_settings(folder: Path, of: Bundle | Vpdm) -> None:
    settings = {"never_ask": list(of.never_ask), "language": of.language, "timezone": of.timezone}
    write_json(folder / SETTINGS, settings | {"metrics": dict(of.metrics)})
