"""Running one step: its result is reused where its fingerprint is stored, and made where it is not."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import VpdmError
from ..redaction import redacted
from .disk import translate_disk_full
from .lineage import lineage_of, reusable, with_parent
from .run import Run
from .step import Context, Step
from .store import F, Facts, Stored

Inputs = Mapping[str, Stored[Any]]


def obtain(run: Run, step: Step[F], inputs: Inputs) -> Stored[F]:
    """The step's result. Where an input that it needs has failed, a record of that failure."""
    for source in step.inputs:
        if not inputs[source.name].usable:
            return _failed(run, step, inputs, {**inputs[source.name].facts, "needs": source.name})
    context = Context(step, run, inputs)
    sources = step.source_version(run.home, run.settings)
    with translate_disk_full(run.home):
        basis = context.fingerprint()
        stored = (step.parent and reusable(run, context, basis)) or _stored(run, context, basis, sources)
        stored = replace(stored, made_with=context.made_with)
        if step.publish:
            step.publish(run.home, stored)
    return stored


def _stored(run: Run, context: Context, basis: str, sources: str) -> Stored[Any]:
    """`sources` is the version of the user's files that `basis` has."""
    step, transient = context.step, {}
    context = with_parent(run, context) if step.parent else context
    fingerprint = f"{basis}-{context.parent.digest[:12]}" if context.parent else basis

    def build(folder: Path) -> Facts:
        facts = dict(step.make(replace(context, folder=folder)))
        if not step.always and sources != step.source_version(run.home, run.settings):
            raise VpdmError(f"A file that `{step.name}` reads changed meanwhile. Run again once it is written whole.")
        transient.update({key: facts.pop(key) for key in step.transient})
        return facts

    lineage = partial(lineage_of, context) if step.parent else None
    stored = run.store.obtain(step.name, fingerprint, build, rebuild=step.always, lineage=lineage)
    return replace(stored, facts=stored.facts | transient)


def failure(run: Run, step: Step[Any], inputs: Inputs, error: Exception) -> Stored[Any]:
    """The record that a contained step leaves in place of a result."""
    mistake = isinstance(error, VpdmError)
    message = str(error) if mistake else redacted(f"{type(error).__name__}: {error}")
    return _failed(run, step, inputs, {"error": message, "user_error": mistake})


def skipped(step: Step[Any]) -> Stored[Any]:
    return Stored(step.name, "skipped", {"skipped": "No model in `models` calls for it."})


def _failed(run: Run, step: Step[Any], inputs: Inputs, facts: Facts) -> Stored[Any]:
    return Stored(
        step.name,
        "failed",
        facts,
        attempt_fingerprint(run, step, inputs),
        made_with={step.name: step.setting_values(run.settings)},
    )


def attempt_fingerprint(run: Run, step: Step[Any], inputs: Inputs) -> str:
    """A failure's fingerprint. It leaves out `key`, which may need the very input that is missing."""
    return Context(replace(step, key=None), run, inputs).fingerprint()
