"""`vpdm study`: launch the job, and say which of the paper's claims hold."""

import polars as pl
from tabulate import tabulate

from ..pipeline.home import Home
from ..reports.pages import number
from .running import exit_status


def run_study(home: Home, seeds: int, neighbours: int | None) -> int:
    """Returns the exit status."""
    from vpdm_assets.launch import launch
    from vpdm_assets.study import STUDY

    home.create()
    outcome = launch(home, STUDY, {"resources": {"design": {"config": {"seeds": seeds, "neighbours": neighbours}}}})
    if not outcome.errors:
        folder = home.reports / "study"
        if (folder / "claims.csv").exists():
            rows = [
                (
                    row["claim"],
                    row["verdict"],
                    *(number(row[f"difference{end}"], "+.4f") for end in ("", "_low", "_high")),
                )
                for row in pl.read_csv(folder / "claims.csv").iter_rows(named=True)
            ]
            print(
                tabulate(rows, ["the paper's claim", "here", "AUC", "95% from", "to"], disable_numparse=True),
                end="\n\n",
            )
        print(f"Study: {folder / 'index.html'}, with CSV and LaTeX tables beside it")
    return exit_status(outcome)
