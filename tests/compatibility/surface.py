"""Prints, as JSON, all that a program can rely on in whichever vpdm is on the path. The argument is a home."""

import inspect
import json
import os
import sys

import polars as pl
import typer
from pydantic import BaseModel

os.environ["VPDM_HOME"] = sys.argv[1]

import vpdm_pipeline
from vpdm_assets.definitions import defs
from vpdm_pipeline.cli.main import app
from vpdm_pipeline.settings import Settings
from vpdm_pipeline.simulation.cohort import Cohort, simulate


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            for flag in parameter.opts:
                yield f"vpdm {name} {flag}, required: {parameter.required}"


def settings(section, prefix=""):
    for key, value in section:
        if isinstance(value, BaseModel):
            yield from settings(value, f"{prefix}{key}.")
        else:
            yield from (f"setting {prefix}{key} = {each!r}" for each in (value if key == "models" else [value]))


def python_names():
    yield from (f"vpdm_pipeline.{name}" for name in vpdm_pipeline.__all__)
    classes = (vpdm_pipeline.Vpdm, Cohort)
    methods = [value for cls in classes for name, value in vars(cls).items() if callable(value) and name[0] != "_"]
    for function in (vpdm_pipeline.load, simulate, vpdm_pipeline.Vpdm.__init__, *methods):
        for place, parameter in enumerate(inspect.signature(function).parameters.values()):
            where = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else place
            yield f"{function.__qualname__}({where}: {parameter.name} = {parameter.default!r})"


def dagster_names():
    graph = defs.resolve_asset_graph()
    yield from (f"asset {key.to_user_string()}" for key in graph.get_all_asset_keys())
    yield from (f"check {key.to_user_string()}" for key in graph.asset_check_keys)
    yield from (f"definition {each.name}" for each in (*defs.jobs, *defs.schedules, *defs.sensors))


def fields(path, reply):
    if isinstance(reply, pl.DataFrame):
        yield from (f"{path}.{name}: {dtype.to_python().__name__}" for name, dtype in reply.schema.items())
    elif isinstance(reply, dict):
        yield from (field for key, value in reply.items() for field in fields(f"{path}.{key}", value))
    elif isinstance(reply, list):
        yield from (field for value in reply for field in fields(f"{path}[]", value))
    else:
        yield f"{path}: {type(reply).__name__}"


model = vpdm_pipeline.load()
answers = [{"word": "house", "correct": 1, "timestamp": 5}, {"word": "solemn", "correct": "false", "format": "F9"}]
queries = [{"learner": "sim-00001", "word": word, "format": "F1"} for word in model.words()["word"][:20]]
replies = {
    "predict": model.predict(queries),
    "predict after": model.predict([{"word": "cat", "timestamp": "2024-W22-5"}], answers),
    "diagnose": model.diagnose(["sim-00001", "1.2E+5"]),
    "diagnose new": model.diagnose(answers=answers),
    "recommend": model.recommend("sim-00001", None, 3),
    "coverage": model.coverage("The solemn archipelago was ineffable.", answers=answers),
    "next": model.next(answers),
    "sizes": model.sizes(),
    "words": model.words(),
    "bands": model.bands("sim-00001"),
}
names = [*commands(), *settings(Settings()), *python_names(), *dagster_names(), *fields("reply", replies)]
# The diagnoser's own, whichever model won.
everyone = [query | {"learner": learner} for learner in model.diagnoser.learners for query in queries]
chances = vpdm_pipeline.Vpdm(model.diagnoser, None).predict(everyone)["probability"].to_list()
counts = {each["learner"]: each["answers"] for each in model.diagnose()}
print(
    json.dumps(
        {
            "code": vpdm_pipeline.__file__,
            "names": names,
            "version": model.version,
            "chances": chances,
            "answers": counts,
        }
    )
)
