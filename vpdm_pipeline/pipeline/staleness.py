"""The inputs of a step that is materialised without them: stored results, which must still be current."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from ..errors import VpdmError
from .execution import attempt_fingerprint, skipped
from .graph import is_needed
from .run import Run
from .step import PRIVATE_SETTING, Context, Step
from .store import Stored


class _StaleError(Exception):
    """Its message names the first step that is out of date, and why."""


def current_inputs(run: Run, step: Step[Any], asset_key: str) -> dict[str, Stored[Any]]:
    found: dict[str, Stored[Any]] = {}
    try:
        return {source.name: _current(run, source, found) for source in step.all_inputs}
    except _StaleError as stale:
        raise VpdmError(
            f"`{step.name}` was not materialised, since {stale}. Materialise it together with its inputs "
            f'(select `+key:"{asset_key}"` in the graph), or run `{run.home.command("run")}`.'
        ) from None


def _current(run: Run, step: Step[Any], found: dict[str, Stored[Any]]) -> Stored[Any]:
    if step.name not in found:
        made_now = run.store.of_run(step.name, run.id)
        found[step.name] = made_now or (_stored(run, step, found) if is_needed(step, run.settings) else skipped(step))
    return found[step.name]


def _stored(run: Run, step: Step[Any], found: dict[str, Stored[Any]]) -> Stored[Any]:
    inputs = {source.name: _current(run, source, found) for source in step.all_inputs}
    stored = run.store.latest(step.name)
    if stored is None or stored.state == "skipped":
        raise _StaleError(f"`{step.name}` has no current result")
    # An experiment from the Launchpad stands until its step runs again.
    run = replace(run, settings=run.settings.with_training(step.name, stored.overrides))
    if not stored.usable:
        is_current = stored.fingerprint == attempt_fingerprint(run, step, inputs)
    else:
        has_inputs = all(inputs[source.name].usable for source in step.inputs)
        is_current = has_inputs and stored.basis == Context(step, run, inputs).fingerprint()
    if not is_current:
        raise _StaleError(f"`{step.name}` is out of date: {_cause(run, step, stored)}")
    if not stored.usable:
        return stored
    if not run.store.is_whole(stored):
        raise _StaleError(f"the stored `{step.name}` is damaged")
    return replace(stored, made_with=Context(step, run, inputs).made_with)


def _cause(run: Run, step: Step[Any], stored: Stored[Any]) -> str:
    then, now = stored.made_with.get(step.name, {}), step.setting_values(run.settings)
    show = partial(json.dumps, ensure_ascii=False)
    changes = [
        f"`{key}` has changed" if key == PRIVATE_SETTING else f"`{key}` was {show(then[key])} and is now {show(value)}"
        for key, value in now.items()
        if then.get(key, value) != value
    ]
    return ", and ".join(changes) or "its inputs, its files or vpdm's code have changed"
