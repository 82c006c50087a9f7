"""What a registered version holds: the predictor and, where that is another model, the diagnoser."""

import shutil
from pathlib import Path

from ..fitting.fitted import Fitted
from ..models.catalog import DIAGNOSER
from .service import Vpdm


def write_bundle(folder: Path, predictor: Path, diagnoser: Path | None) -> None:
    shutil.copytree(predictor, folder / "predictor")
    if diagnoser:
        shutil.copytree(diagnoser, folder / "diagnoser")


def load_bundle(folder: Path, version: str | None = None) -> Vpdm:
    diagnoser = folder / "diagnoser"
    return load_fits(folder / "predictor", diagnoser if diagnoser.exists() else None, version)


def load_fits(predictor: Path, diagnoser: Path | None, version: str | None = None) -> Vpdm:
    fitted = Fitted.load(predictor)
    if fitted.name == DIAGNOSER:
        return Vpdm(fitted, fitted, version)
    return Vpdm(fitted, Fitted.load(diagnoser) if diagnoser else None, version)
