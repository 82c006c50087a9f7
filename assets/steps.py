"""A declared step as a Dagster asset.

Each asset is a graph around one op. Dagster skips a plain asset when any of its inputs emits nothing, but an op
that collects its inputs in one list goes on. So a step that fails, or is not called for, can emit nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any

import dagster as dg

from vpdm_pipeline.pipeline.graph import STEPS
from vpdm_pipeline.pipeline.step import Step
from vpdm_pipeline.pipeline.steps.logs import raw_logs
from vpdm_pipeline.settings import ModelTraining, Settings

from .deployment import GPU, ON_GPU, uses_gpu
from .execution import RETRIES, SUCCEEDED, fetch, materialise
from .metadata import description_of
from .monitoring import monitoring_spec
from .naming import Naming
from .sources import source_name, source_specs

FRESHNESS = {"champion": dg.FreshnessPolicy.time_window(timedelta(hours=50), warn_window=timedelta(hours=26))}
KINDS = {"logs": {"polars"}, "dataset": {"polars"}, "models": {"pytorch", "mlflow"}, "champion": {"mlflow"}}
_OPTIONS = ModelTraining.model_json_schema()["properties"]
_CONFIG_TYPES = {"integer": int, "number": float, "boolean": bool, "string": str, "array": [int]}


def assets_of(settings: Settings, naming: Naming, deps: Sequence[dg.AssetKey] = ()) -> list[Any]:
    """`deps` are a host's assets that the logs come from."""

    @dg.op(name=naming.name("allow_start"), out=_nothing(naming), config_schema=dg.Shape({}))
    def allow_start() -> None:
        """Always emits, so that a step runs even where every input that was selected with it is absent."""

    @dg.op(name=naming.name("fetch_sources"), out=_nothing(naming), config_schema=dg.Shape({}), **_in_home(naming))
    def fetch_sources(context: dg.OpExecutionContext) -> None:
        """Brings what is new in the [[sources]] into the inbox."""
        fetch(context, naming)

    def gather(step: Step[Any], inputs: list[Any]) -> list[Any]:
        """What the step's own op waits for."""
        if step is raw_logs:
            return [fetch_sources(inputs)]
        return [*inputs, allow_start()] if step.optional else inputs

    steps = (_asset(step, settings, naming, gather, deps if step is raw_logs else ()) for step in STEPS.values())
    return [*source_specs(naming), monitoring_spec(naming), *steps]


def _nothing(naming: Naming, is_required: bool = True) -> dg.Out:
    return dg.Out(dg.Nothing, is_required=is_required, io_manager_key=naming.name("io_manager"))


def _in_home(naming: Naming) -> dict[str, Any]:
    return {
        "ins": {"inputs": dg.In(dg.Nothing)},
        "required_resource_keys": {naming.name("home")},
        "retry_policy": RETRIES,
    }


def _asset(
    step: Step[Any],
    settings: Settings,
    naming: Naming,
    gather: Callable[[Step[Any], list[Any]], list[Any]],
    deps: Sequence[dg.AssetKey],
) -> dg.AssetsDefinition:
    checks = _check_specs(step, naming)
    outputs = ["result", *(check.get_python_identifier() for check in checks)]
    names = [*(source.name for source in step.all_inputs), *filter(None, [source_name(step)])]
    upstream = {name: naming.key(name) for name in names}
    upstream |= {f"host_{number}": key for number, key in enumerate(dict.fromkeys(deps))}
    config = dg.Shape({option: _config_field(option) for option in step.options})
    on_gpu: dict[str, Any] = {"pool": GPU} if naming.in_host else ON_GPU  # a host's workers have no such queue

    @dg.op(
        name=naming.name(f"make_{step.name}"),
        out={name: _nothing(naming, is_required=False) for name in outputs},
        config_schema=config,
        **_in_home(naming),
        **(on_gpu if uses_gpu(step, settings) else {}),
    )
    def make(context: dg.OpExecutionContext) -> Iterator[Any]:
        yield from materialise(context, naming, step)

    def compose(**inputs: Any) -> Any:
        results = make(gather(step, [*inputs.values()]))
        return results._asdict() if checks else results

    asset = dg.graph_asset(
        key=naming.key(step.name),
        description=description_of(step),
        group_name=naming.name(step.group),
        ins={name: dg.AssetIn(key, dagster_type=dg.Nothing) for name, key in upstream.items()},
        config=dg.ConfigMapping(lambda given: {make.name: {"config": given}}, config),
        check_specs=checks,
        code_version=step.all_code.version,
        kinds=KINDS.get(step.name) or KINDS.get(step.group),
    )(compose)
    for output in asset.node_def.output_defs:  # which no argument reaches, and which would call for the host's
        output._io_manager_key = naming.name("io_manager")
    return asset.map_asset_specs(lambda spec: spec.replace_attributes(freshness_policy=FRESHNESS.get(step.name)))


def _check_specs(step: Step[Any], naming: Naming) -> list[dg.AssetCheckSpec]:
    """None is `blocking` to Dagster, which cannot put such an input in a list. The op fails instead."""
    checks = (*step.checks, SUCCEEDED) if step.contained else step.checks
    return [
        dg.AssetCheckSpec(
            check.name,
            asset=naming.key(step.name),
            description=check.description + " The run stops where it fails." * (check.level == "blocking"),
        )
        for check in checks
    ]


def _config_field(option: str) -> dg.Field:
    """The Launchpad checks names and types. Ranges are checked in the step, as those of vpdm.toml are."""
    schema = _OPTIONS[option]
    kind = schema.get("anyOf", [schema])[0]["type"]
    return dg.Field(_CONFIG_TYPES[kind], is_required=False, description=schema["description"])
