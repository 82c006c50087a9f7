"""How a step is declared.

Its fingerprint, its Dagster asset and config, what shows as stale, what is skipped, what MLflow records
and what the study needs all follow from the declaration. docs/contributing.md has a worked example.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar, cast

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..settings import Settings
from .alerts import alert
from .code import EVERY_STEP, Code
from .digests import value_digest
from .home import Home
from .run import Run
from .store import F, MadeWith, Stored

G = TypeVar("G", bound=Mapping[str, Any])
# It names people who asked to be forgotten, so only its digest is kept.
PRIVATE_SETTING = "exclude_learners"


class Finding(NamedTuple):
    passed: bool
    text: str


@dataclass(frozen=True)
class Check(Generic[F]):
    """A `blocking` check that fails stops the run. The other levels only colour the UI, and are printed."""

    name: str
    description: str
    judge: Callable[[F, Run], Finding]
    level: Literal["warning", "error", "blocking"] = "warning"
    tag: str | None = None
    """Marks a run in which the check fails, in Dagster's list of runs."""


@dataclass(frozen=True, eq=False)
class Step(Generic[F]):
    """`make` writes its files into `context.folder`, and returns its facts, of type `F`."""

    name: str
    make: Callable[["Context"], F]
    description: str
    group: str
    inputs: tuple["Step[Any]", ...] = ()
    optional: tuple["Step[Any]", ...] = ()
    """Inputs that it goes ahead without, where they failed or were skipped."""
    settings: tuple[str, ...] = ()
    """Keys of vpdm.toml, such as `alpha` or `gate.margin`. It can read no others."""
    options: tuple[str, ...] = ()
    """Its keys under [training.NAME], which the Launchpad can also set."""
    files: Callable[[Home, Settings], Any] | None = None
    """Digests of the user's files that it reads."""
    code: Code = EVERY_STEP
    """The source and the libraries that decide its result. Its own module and `EVERY_STEP` go without saying."""
    key: Callable[["Context"], Any] | None = None
    """What of its inputs the result depends on, where that is not simply their content."""
    parent: Callable[["Context"], "Stored[F] | str"] | None = None
    """Finds an earlier result of its own to go on from, or says why there is none. Its facts say if it was `warm`."""
    checks: tuple[Check[F], ...] = ()
    on_demand: bool = False
    """Whether it is skipped unless a model in `models` calls for it."""
    contained: bool = False
    """Whether the rest of a run goes on when it fails."""
    always: bool = False
    """Whether it runs every time, since it consults something that no fingerprint covers, such as the registry."""
    transient: tuple[str, ...] = ()
    """Facts that speak of this run alone, and so are not stored with the result."""
    publish: Callable[[Home, Stored[F]], None] | None = None
    """Puts the result where people look for it, whether it was built or reused."""

    @property
    def all_inputs(self) -> tuple["Step[Any]", ...]:
        return (*self.inputs, *self.optional)

    @cached_property
    def ancestors(self) -> frozenset["Step[Any]"]:
        return frozenset(self.all_inputs).union(*(source.ancestors for source in self.all_inputs))

    @property
    def setting_keys(self) -> tuple[str, ...]:
        return (*self.settings, *(f"training.{self.name}.{option}" for option in self.options))

    @property
    def all_code(self) -> Code:
        module = self.make.__module__.partition(".")[2].replace(".", "/")
        return EVERY_STEP + self.code + Code(f"{module}.py")

    def declared(self, settings: Settings) -> Settings:
        return cast(Settings, _Declared(self.name, {key: settings.value(key) for key in self.setting_keys}))

    def setting_values(self, settings: Settings) -> dict[str, Any]:
        """As JSON values."""
        values = {key: _plain(settings.value(key)) for key in self.setting_keys}
        if PRIVATE_SETTING in values:
            values[PRIVATE_SETTING] = value_digest(sorted(values[PRIVATE_SETTING]))
        return values

    def source_version(self, home: Home, settings: Settings) -> str:
        """Of all that a user can change from outside."""
        return value_digest([self.setting_values(settings), self.files and self.files(home, self.declared(settings))])


def step(group: str, **declaration: Any) -> Callable[[Callable[["Context"], F]], Step[F]]:
    """Declare a function as a step, with its name and its docstring. The keywords are the fields of `Step`."""
    return lambda make: Step(make.__name__, make, inspect.getdoc(make) or "", group, **declaration)


@dataclass(frozen=True)
class Context:
    """What a step is given: `context[other_step]` is an input, and `settings` has only those that it declares."""

    step: Step[Any]
    _run: Run
    inputs: Mapping[str, Stored[Any]]
    folder: Path = field(default_factory=Path)
    parent: Stored[Any] | None = None
    why_cold: str = ""

    def __getitem__(self, source: Step[G]) -> Stored[G]:
        return self.inputs[source.name]

    @property
    def home(self) -> Home:
        return self._run.home

    @property
    def run_id(self) -> str:
        return self._run.id

    @property
    def settings(self) -> Settings:
        return self.step.declared(self._run.settings)

    @property
    def made_with(self) -> MadeWith:
        """The settings behind this result: the step's own first, then those behind its inputs."""
        inherited = {name: values for stored in self.inputs.values() for name, values in stored.made_with.items()}
        own = self.step.setting_values(self._run.settings)
        return ({self.step.name: own} if own else {}) | inherited

    def fingerprint(self) -> str:
        """But for the parent."""
        step = self.step
        inputs = step.key(self) if step.key else {name: stored.identity for name, stored in self.inputs.items()}
        sources = step.source_version(self.home, self._run.settings)
        return value_digest([step.name, step.all_code.version, sources, inputs])

    def recipe(self) -> str:
        """Of all that decides the result, here and in the steps before, apart from the answers."""
        settings = self._run.settings
        steps = sorted(
            (step for step in {self.step, *self.step.ancestors} if step.group != "logs"), key=lambda step: step.name
        )
        files = [step.files(self.home, step.declared(settings)) for step in steps if step.files]
        made_with = {name: values | {PRIVATE_SETTING: None} for name, values in self.made_with.items()}
        usable = {name: stored.usable for name, stored in self.inputs.items()}
        return value_digest([[step.all_code.version for step in steps], files, made_with, usable])

    def alert(self, event: str, message: str) -> None:
        alert(self.home, self._run.settings, event, message)


class _Declared:
    """Stands in for `Settings`, so that a step cannot read a setting that its fingerprint lacks."""

    def __init__(self, step: str, values: Mapping[str, Any], section: str = "") -> None:
        self._step, self._values, self._section = step, values, section

    def __getattr__(self, name: str) -> Any:
        key = self._section + name
        if key in self._values:
            return self._values[key]
        if any(declared.startswith(f"{key}.") for declared in self._values):
            return _Declared(self._step, self._values, f"{key}.")
        raise AttributeError(f"The step `{self._step}` reads `{key}`. Add that to its `settings`.")


def _plain(value: Any) -> Any:
    return to_jsonable_python(value.model_dump(exclude_defaults=True) if isinstance(value, BaseModel) else value)
