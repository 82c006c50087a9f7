"""A declared step as a Dagster asset.

Each asset is a graph around one op. Dagster skips a plain asset when any of its inputs emits nothing, but an op
that collects its inputs in one list goes on. So a step that fails, or is not called for, can emit nothing.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from vpdm_pipeline.pipeline.step import Step
from vpdm_pipeline.settings import ModelTraining, Settings

from .deployment import ON_GPU, uses_gpu
from .execution import RETRIES, SUCCEEDED, materialise
from .resources import HomeResource
from .sources import source_name

FRESHNESS = {"champion": dg.FreshnessPolicy.time_window(timedelta(hours=50), warn_window=timedelta(hours=26))}
KINDS = {"logs": {"polars"}, "dataset": {"polars"}, "models": {"pytorch", "mlflow"}, "champion": {"mlflow"}}
_OPTIONS = ModelTraining.model_json_schema()["properties"]
_CONFIG_TYPES = {"integer": int, "number": float, "boolean": bool, "string": str, "array": [int]}


@dg.op(out=dg.Out(dg.Nothing), config_schema=dg.Shape({}))
def allow_start() -> None:
    """Always emits, so that a step runs even where every input that was selected with it is absent."""


def asset_of(step: Step[Any], settings: Settings) -> dg.AssetsDefinition:
    checks = _check_specs(step)
    outputs = ["result", *(check.get_python_identifier() for check in checks)]
    upstream = [*(source.name for source in step.all_inputs), *filter(None, [source_name(step)])]
    config = dg.Shape({option: _config_field(option) for option in step.options})

    @dg.op(
        name=f"make_{step.name}",
        ins={"inputs": dg.In(dg.Nothing)},
        out={name: dg.Out(dg.Nothing, is_required=False) for name in outputs},
        config_schema=config,
        retry_policy=RETRIES,
        **(ON_GPU if uses_gpu(step, settings) else {}),
    )
    def make(context: dg.OpExecutionContext, home: HomeResource) -> Iterator[Any]:
        yield from materialise(context, home.home, step)

    def compose(**inputs: Any) -> Any:
        results = make([*inputs.values(), *([allow_start()] if step.optional else [])])
        return results._asdict() if checks else results

    asset = dg.graph_asset(
        name=step.name,
        description=step.description,
        group_name=step.group,
        ins={name: dg.AssetIn(name, dagster_type=dg.Nothing) for name in upstream},
        config=dg.ConfigMapping(lambda given: {make.name: {"config": given}}, config),
        check_specs=checks,
        code_version=step.code_version,
        kinds=KINDS.get(step.name) or KINDS.get(step.group),
    )(compose)
    return asset.map_asset_specs(lambda spec: spec.replace_attributes(freshness_policy=FRESHNESS.get(step.name)))


def _check_specs(step: Step[Any]) -> list[dg.AssetCheckSpec]:
    """None is `blocking` to Dagster, which cannot put such an input in a list. The op fails instead."""
    checks = (*step.checks, *[SUCCEEDED] * step.contained)
    return [
        dg.AssetCheckSpec(
            check.name,
            asset=step.name,
            description=check.description + " The run stops where it fails." * (check.level == "blocking"),
        )
        for check in checks
    ]


def _config_field(option: str) -> dg.Field:
    """The Launchpad checks names and types. Ranges are checked in the step, as those of vpdm.toml are."""
    schema = _OPTIONS[option]
    kind = schema.get("anyOf", [schema])[0]["type"]
    return dg.Field(_CONFIG_TYPES[kind], is_required=False, description=schema["description"])
