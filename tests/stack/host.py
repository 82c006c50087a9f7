"""A company's own Dagster project, with two courses in it. COMPANY names its folder, and EXECUTOR its executor."""

import os
from pathlib import Path

import dagster as dg

from vpdm_assets import embed

FOLDER = Path(os.environ["COMPANY"])
# Dagster's default executor, whose processes here are spared the ten seconds of imports.
PRELOADED = ["vpdm_assets", "vpdm_pipeline.fitting.fits", "vpdm_pipeline.registry.versions", "torch._dynamo"]
MULTIPROCESS = dg.multiprocess_executor.configured({"start_method": {"forkserver": {"preload_modules": PRELOADED}}})


class Tables(dg.ConfigurableIOManager):
    """Like a warehouse's, it takes only its own kind of value."""

    def handle_output(self, context, obj):
        with (FOLDER / "tables.txt").open("a") as tables:
            tables.write(obj + "\n")

    def load_input(self, context):
        return (FOLDER / "tables.txt").read_text()


@dg.asset
def answers():
    return "answers"


@dg.asset
def report(answers):
    return "the company's report"


defs = dg.Definitions.merge(
    dg.Definitions(
        assets=[answers, report],
        jobs=[dg.define_asset_job("nightly", [answers, report])],
        resources={"io_manager": Tables(), "home": "the company's own"},
        executor=MULTIPROCESS if os.environ.get("EXECUTOR") == "multiprocess" else dg.in_process_executor,
    ),
    embed(FOLDER / "english", deps=[answers]),
    embed(FOLDER / "spanish", deps=["answers"]),
)
