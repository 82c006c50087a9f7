"""The study's tables laid out as the paper lays them out, for the page and for LaTeX alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from ..reports.pages import number
from .plan import ADJUSTMENTS, SWEEPS

Row = Mapping[str, Any]


class Entry(NamedTuple):
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Layout:
    """The first `text_columns` name a row, and the rest are figures."""

    caption: str
    headers: list[str]
    rows: list[list[Entry]]
    text_columns: int = 1


def layouts(tables: Mapping[str, pl.DataFrame]) -> dict[str, Layout]:
    makers = {
        "all_models": _all_models,
        "each_format": _each_format,
        "adjustments": _adjustments,
        "alpha_sweep": _alpha_sweep,
        "literal_form": _literal_form,
        "claims": _claims,
    }
    return {name: makers[name](table.to_dicts()) for name, table in tables.items()}


def sweep_name(row: Row) -> str:
    return next(name for name, sweep in SWEEPS.items() if sweep == (row["adjustment"], row["form"]))


def _entry(row: Row | None, key: str = "auc", spec: str = ".3f", ends: Sequence[str] = ("low", "high")) -> Entry:
    if row is None:
        return Entry("–")
    low, high = (number(row[f"{key}_{end}"], spec) for end in ends)
    return Entry(number(row[key], spec), f"{low} to {high}" if low != high else "")


def _pivot(
    caption: str,
    rows: list[Row],
    headers: list[str],
    names: Callable[[Row], tuple[str, ...]],
    column: Callable[[Row], Any],
) -> Layout:
    """AUCs, in a row for each of the `names` and a column for each `column`, where `None` is all formats."""
    found = {(names(row), column(row)): row for row in rows}
    columns = list(dict.fromkeys(map(column, rows)))
    body = [
        [*map(Entry, name), *(_entry(found.get((name, key))) for key in columns)]
        for name in dict.fromkeys(map(names, rows))
    ]
    return Layout(caption, [*headers, *("All formats" if key is None else key for key in columns)], body, len(headers))


def _all_models(rows: list[Any]) -> Layout:
    metrics = {"acc": "ACC", "auc": "AUC", "mae": "MAE", "rmse": "RMSE", "log_loss": "Log loss"}
    body = [[Entry(row["model"]), *(_entry(row, metric) for metric in metrics)] for row in rows]
    return Layout("All models on a random 80/20 split", ["Model", *metrics.values()], body)


def _each_format(rows: list[Any]) -> Layout:
    return _pivot("AUC on each format alone", rows, ["Model"], lambda row: (row["model"],), lambda row: row["format"])


def _adjustments(rows: list[Any]) -> Layout:
    return _pivot(
        "AUC with and without guess and slip",
        rows,
        ["Model", "Adjustment"],
        lambda row: (row["model"], ADJUSTMENTS[row["adjustment"]]),
        lambda row: row["format"],
    )


def _alpha_sweep(rows: list[Any]) -> Layout:
    return _pivot(
        "AUC of vpdm_semantic by alpha and adjustment",
        rows,
        ["Alpha", "Concepts of a word"],
        lambda row: (f"{row['alpha']:g}", f"{row['mean_degree']:.1f}"),
        sweep_name,
    )


def _literal_form(rows: list[Any]) -> Layout:
    unadjusted = {(row["model"], row["form"]): row for row in rows if row["adjustment"] == "none"}
    body = [
        [
            Entry(row["model"]),
            Entry(row["form"]),
            _entry(row),
            _entry(row, "reliance", ends=("min", "max")),
            _entry(row, "inverted", ".0%", ends=("min", "max")),
            _entry(unadjusted.get((row["model"], row["form"]))),
        ]
        for row in rows
        if row["adjustment"] != "none"
    ]
    headers = ["Model", "Form", "AUC", "Reliance", "Rows with g > s", "AUC, no adjustment"]
    caption = "The literal form beside the default; reliance and the share of rows have their range over seeds"
    return Layout(caption, headers, body, 2)


def _claims(rows: list[Any]) -> Layout:
    body = [
        [
            Entry(row["claim"]),
            Entry(row["verdict"]),
            _entry(row, "difference", "+.4f"),
            Entry(number(row["paper"], "+.3f")),
        ]
        for row in rows
    ]
    return Layout(
        "The claims of Ma et al. (2023) as differences in AUC", ["Claim", "Verdict", "Here", "Paper"], body, 2
    )
