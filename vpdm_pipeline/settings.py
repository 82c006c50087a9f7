"""The one validated settings object, read from `vpdm.toml`."""

import os
import re
import tomllib
import unicodedata
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from .errors import VpdmError
from .logs.options import Columns, LogOptions
from .models.catalog import MODELS
from .models.options import TrainingOptions

# One value may be written without the brackets.
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Training(Section):
    batch_size: PositiveInt | None = None
    learning_rate: float | None = Field(default=None, gt=0)
    dropout: float = Field(default=TrainingOptions.dropout, ge=0, lt=1)
    hidden: tuple[PositiveInt, PositiveInt] = TrainingOptions.hidden
    max_epochs: PositiveInt | None = None
    patience: PositiveInt | None = None
    adjustment: Literal["none", "guess", "guess_slip"] = TrainingOptions.adjustment
    form: Literal["default", "literal"] = TrainingOptions.form
    priors: bool = TrainingOptions.priors


class Schedule(Section):
    hour: int = Field(default=3, ge=0, le=23)
    minute: int = Field(default=0, ge=0, le=59)
    timezone: str = "UTC"

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone not in available_timezones():
            raise ValueError(
                f"{zone!r} is not a time zone such as 'Asia/Tokyo'.{_nearest(zone, available_timezones())}"
            )
        return zone


class Gate(Section):
    margin: float = Field(default=0.002, ge=0)
    min_agreement: float = Field(default=0.7, ge=-1, le=1)
    max_champion_age_days: float = Field(default=7, gt=0)


class Ui(Section):
    dagster_port: int = Field(default=3000, ge=1, le=65535)
    mlflow_port: int = Field(default=5000, ge=1, le=65535)


class Cluster(Section):
    broker: str | None = Field(default=None, repr=False)
    database: str | None = Field(default=None, repr=False)
    tracking: str | None = Field(default=None, repr=False)
    gpus: PositiveInt = 1
    worker_timeout: float = Field(default=30, ge=2)

    @field_validator("broker", "database", "tracking", mode="before")
    @classmethod
    def _known_scheme(cls, url: Any, field: ValidationInfo) -> Any:
        """Not a `pattern`, whose error would quote the URL with its password."""
        schemes = {
            "broker": ("redis://", "rediss://"),
            "database": ("postgresql://", "postgres://"),
            "tracking": ("http://", "https://"),
        }[str(field.field_name)]
        if url is not None and not str(url).startswith(schemes):
            raise ValueError(f"the URL must begin with {' or '.join(schemes)}.")
        return url

    @model_validator(mode="after")
    def _shared_stores(self) -> "Cluster":
        if self.broker and not (self.database and (self.tracking or os.environ.get("MLFLOW_TRACKING_URI"))):
            raise ValueError("workers cannot share SQLite files, so `broker` needs `database` and `tracking` too.")
        return self


class Settings(Section):
    language: str = "en"
    min_responses: int = Field(default=50, ge=0)
    models: Texts = Field(default=tuple(MODELS), min_length=1)
    split: Literal["time", "random"] | None = None
    test_logs: Texts = ()
    corpora: Texts | None = None
    vectors: str | None = None
    alpha: float = Field(default=0.7, ge=0, le=1)
    max_neighbours: int = Field(default=16, ge=0)
    q_matrix: str | None = None
    size_ceiling: int = Field(default=20_000, ge=100)
    exclude_learners: Texts = ()
    seed: int = Field(default=0, ge=0, lt=2**32)
    device: str = "auto"
    webhook: str | None = Field(default=None, pattern="^https?://")
    keep_versions: PositiveInt | None = None
    columns: Columns = Columns()
    logs: LogOptions = LogOptions()
    skills: dict[str, Texts] = {}
    training: Training = Training()
    schedule: Schedule = Schedule()
    gate: Gate = Gate()
    ui: Ui = Ui()
    cluster: Cluster = Cluster()

    @field_validator("models")
    @classmethod
    def _known_models(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in MODELS:
                raise ValueError(
                    f"there is no model {name!r}.{_nearest(name, MODELS)} The models: {', '.join(MODELS)}."
                )
        return tuple(name for name in MODELS if name in names)

    @field_validator("exclude_learners", mode="before")
    @classmethod
    def _ids_as_text(cls, ids: Any) -> Any:
        return [
            unicodedata.normalize("NFC", str(id_).strip()) if type(id_) in (int, str) else id_
            for id_ in (ids if isinstance(ids, list | tuple) else [ids])
        ]

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise ValueError(f"{device!r} is not 'auto', 'cpu', 'cuda' or 'cuda:N'.")
        return device

    def training_options(self) -> TrainingOptions:
        return TrainingOptions(seed=self.seed, device=self.device, **dict(self.training))


def read_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise VpdmError(f"{path} is not in the UTF-8 encoding, which TOML requires. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = "Text needs straight quotes, and a path with backslashes needs 'single' ones."
        raise VpdmError(f"{path} is not valid TOML: {error}. {hint}") from None
    except ValidationError as error:
        raise VpdmError(f"{path}: " + " ".join(_explain(fault) for fault in error.errors())) from None


def _explain(fault: Any) -> str:
    *sections, key = fault["loc"]
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "value_error":
        return f"`{name}`: {fault['ctx']['error']}"
    if fault["type"] != "extra_forbidden":
        return f"`{name}` is {fault['input']!r}. {fault['msg']}."
    if sections and key in Settings.model_fields:
        return f"`{key}` stands under [{sections[0]}]. Move it above the first [section]."
    section: Any = Settings.model_fields[sections[0]].annotation if sections else Settings
    return f"`{name}` is not a setting." + (_nearest(key, section.model_fields) or " Remove it.")


def _nearest(name: str, known: Any) -> str:
    return "".join(
        f" Did you mean `{match}`?" for match in get_close_matches(name.lower(), list(known), n=1, cutoff=0.5)
    )
