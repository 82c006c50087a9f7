"""Dagster wiring and nothing else. It installs as `vpdm_assets`; the work is in `vpdm_pipeline.pipeline`."""

import warnings

from dagster import BetaWarning

# Dagster's version is pinned exactly, so its notices of beta interfaces tell a user nothing.
warnings.filterwarnings("ignore", category=BetaWarning)

from .embedding import VpdmComponent, embed  # noqa: E402

__all__ = ["VpdmComponent", "embed"]
