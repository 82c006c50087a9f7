"""The code location that `dagster dev` and `vpdm ui` load."""

import os
from pathlib import Path

from vpdm_pipeline.pipeline.home import DEFAULT_HOME, DEMO_HOME, Home

from .build import build_definitions

# After `make demo` in a checkout, the demo is the only home there is.
_only_demo = not os.environ.get("VPDM_HOME") and not Path(DEFAULT_HOME).exists() and Path(DEMO_HOME).exists()

defs = build_definitions(Home.locate(DEMO_HOME if _only_demo else None))
