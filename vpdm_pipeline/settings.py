"""The one validated settings object, read from `vpdm.toml`."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from .errors import VpdmError
from .logs.options import Columns, LogOptions, Outcomes, Rules
from .logs.sources.options import SourceSettings
from .models.catalog import MODELS
from .models.options import TrainingOptions
from .setting_types import NAME_PATTERN, NAME_RULE, Section, Texts, TimeZone, nearest


def _known_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise ValueError(f"{device!r} is not 'auto', 'cpu', 'cuda' or 'cuda:N'.")
    return device


Seed = Annotated[int, Field(ge=0, lt=2**32)]
Device = Annotated[str, AfterValidator(_known_device)]


class SharedTraining(Section):
    """The keys of [training], which hold for every model that reads them."""

    batch_size: PositiveInt | None = Field(default=None, description="Answers in a step of Adam.")
    learning_rate: float | None = Field(default=None, gt=0, description="A constant rate for Adam.")
    dropout: float = Field(default=TrainingOptions.dropout, ge=0, lt=1, description="In the hidden layers.")
    hidden: tuple[PositiveInt, PositiveInt] = Field(default=TrainingOptions.hidden, description="Two layer widths.")
    max_epochs: PositiveInt | None = Field(default=None, description="The most passes over the answers.")
    patience: PositiveInt | None = Field(default=None, description="Passes without a gain before it stops.")
    adjustment: Literal["none", "guess", "guess_slip"] = Field(
        default=TrainingOptions.adjustment, description="none, guess or guess_slip."
    )
    form: Literal["default", "literal"] = Field(default=TrainingOptions.form, description="default or literal.")
    priors: bool = Field(default=TrainingOptions.priors, description="false gives plain maximum likelihood.")


class ModelTraining(SharedTraining):
    """The keys of [training.MODEL]."""

    seed: Seed = Field(default=0, description="Of this model's training, and not of the split.")
    device: Device = Field(default="auto", description="auto, cpu, cuda or cuda:N.")


def _section_of(model: str) -> type[Section]:
    fields: dict[str, Any] = {key: ModelTraining.model_fields[key] for key in MODELS[model].options}
    return create_model(model, __base__=Section, **{key: (field.annotation, field) for key, field in fields.items()})  # type: ignore[call-overload]


if TYPE_CHECKING:
    Training = SharedTraining
else:
    _SECTIONS = {model: _section_of(model) for model in MODELS}
    Training = create_model(
        "Training", __base__=SharedTraining, **{model: (section, section()) for model, section in _SECTIONS.items()}
    )


class Schedule(Section):
    hour: int = Field(default=3, ge=0, le=23)
    minute: int = Field(default=0, ge=0, le=59)
    timezone: TimeZone = "UTC"


class Gate(Section):
    margin: float = Field(default=0.002, ge=0)
    min_agreement: float = Field(default=0.7, ge=-1, le=1)
    max_lost: float = Field(default=0.1, ge=0, le=1)
    max_shift: float = Field(default=0.1, gt=0)
    max_champion_age_days: float = Field(default=7, gt=0)


class SetAside(Section):
    stray_times: bool = True
    random_learners: bool = True


class Ui(Section):
    dagster_port: int = Field(default=3000, ge=1, le=65535)
    mlflow_port: int = Field(default=5000, ge=1, le=65535)
    dagster_url: str | None = Field(default=None, repr=False)


class Cluster(Section):
    broker: str | None = Field(default=None, repr=False)
    database: str | None = Field(default=None, repr=False)
    tracking: str | None = Field(default=None, repr=False)
    gpus: int = Field(default=1, ge=0)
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
    name: str = "vpdm"
    language: str = "en"
    min_responses: int = Field(default=50, ge=0)
    models: Texts = Field(default=tuple(MODELS), min_length=1)
    split: Literal["time", "random"] | None = None
    test_logs: Texts = ()
    corpora: Texts | None = None
    vectors: str | None = None
    catalogue: str | None = None
    alpha: float = Field(default=0.7, ge=0, le=1)
    max_neighbours: int = Field(default=16, ge=0)
    q_matrix: str | None = None
    size_ceiling: int = Field(default=20_000, ge=100)
    size_words: str | None = None
    never_ask: tuple[str, ...] | str = ()
    exclude_learners: Texts = ()
    seed: Seed = 0
    device: Device = "auto"
    webhook: str | None = None
    warm_nights: int = Field(default=30, ge=0)
    keep_versions: PositiveInt | Literal["all"] | None = None
    columns: Columns = Columns()
    outcomes: Outcomes = Outcomes()
    logs: LogOptions = LogOptions()
    sources: tuple[SourceSettings, ...] = ()
    skills: dict[str, Texts] = Field(default_factory=dict)
    training: Training = Training()
    schedule: Schedule = Schedule()
    gate: Gate = Gate()
    set_aside: SetAside = SetAside()
    ui: Ui = Ui()
    cluster: Cluster = Cluster()

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not re.fullmatch(NAME_PATTERN, name):
            raise ValueError(f"{name!r} is not {NAME_RULE}, such as 'es_en'.")
        return name

    @field_validator("keep_versions", mode="before")
    @classmethod
    def _count_or_all(cls, keep: Any) -> Any:
        if keep not in (None, "all") and not (type(keep) is int and keep > 0):
            raise ValueError(f'{keep!r} is neither a number of versions, from 1, nor "all".')
        return keep

    @field_validator("webhook", mode="before")
    @classmethod
    def _web_address(cls, url: Any) -> Any:
        """The message does not quote the URL, which is a secret."""
        if url is not None and not (isinstance(url, str) and url.startswith(("http://", "https://"))):
            raise ValueError("it is not a URL. Give one, in quotes, that begins with https:// or http://.")
        return url

    @field_validator("sources")
    @classmethod
    def _distinct_sources(cls, sources: tuple[SourceSettings, ...]) -> tuple[SourceSettings, ...]:
        if len({source.name.lower() for source in sources}) < len(sources):
            raise ValueError("give each of several sources a `name` of its own.")
        return sources

    @field_validator("models")
    @classmethod
    def _known_models(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in MODELS:
                raise ValueError(f"there is no model {name!r}.{nearest(name, MODELS)} The models: {', '.join(MODELS)}.")
        return tuple(name for name in MODELS if name in names)

    @field_validator("exclude_learners", mode="before")
    @classmethod
    def _ids_as_text(cls, ids: Any) -> Any:
        return [
            unicodedata.normalize("NFC", str(id_).strip()) if type(id_) in (int, str) else id_
            for id_ in (ids if isinstance(ids, list | tuple) else [ids])
        ]

    @field_validator("never_ask", mode="before")
    @classmethod
    def _words_or_file(cls, value: Any) -> Any:
        if isinstance(value, str) or (isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)):
            return value
        raise ValueError('give words in quotes, as in ["one", "two"], or the name of a file.')

    def value(self, key: str) -> Any:
        """Of a dotted key. `training.MODEL.KEY` falls back on [training], or on the top of the file."""
        *sections, name = key.split(".")
        section = reduce(getattr, sections, self)
        if sections[:1] == ["training"] and name not in section.model_fields_set:
            return getattr(self.training if name in SharedTraining.model_fields else self, name)
        return getattr(section, name)

    def with_training(self, model: str, values: Mapping[str, Any]) -> Self:
        """As if `values` stood under [training.MODEL]."""
        if not values:
            return self
        training = self.training.model_dump(exclude_unset=True)
        training[model] = {**training.get(model, {}), **values}
        return self.model_copy(update={"training": given_settings({"training": training}).training})


def reading_rules(settings: Settings) -> Rules:
    return Rules(settings.columns, settings.logs, settings.outcomes, settings.language)


def given_settings(values: Mapping[str, Any]) -> Settings:
    """From a program's values, in place of a file's."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise VpdmError(" ".join(map(_explain, error.errors()))) from None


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
    if fault["loc"][0] == "sources":  # whose values may hold a password
        keys = ", ".join(f"`{key}`" for key in SourceSettings.model_fields)
        return f"`{name}`: {fault['msg']}. Each source stands under [[sources]], and its keys are {keys}."
    if fault["type"] != "extra_forbidden":
        return f"`{name}` is {fault['input']!r}. {fault['msg']}."
    section: Any = Settings
    for part in sections:
        section = section.model_fields[part].annotation
    if len(sections) == 2 and key in ModelTraining.model_fields:
        return f"`{name}`: {sections[1]} does not read `{key}`. It reads {', '.join(section.model_fields)}."
    if sections and key in Settings.model_fields:
        return f"`{key}` stands under [{'.'.join(sections)}]. Move it above the first [section]."
    return f"`{name}` is not a setting." + (nearest(key, section.model_fields) or " Remove it.")
