"""The charts of the report and the study."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter, StrMethodFormatter

from .drawing import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    PURPLE,
    SERIES,
    WIDTH,
    canvas,
    chart,
    legend,
    plain_log_ticks,
    rows_canvas,
)

Estimate = Sequence[Any]  # a value and the ends of its interval, any of which may be None
MARKERS = "os^Dv"


@chart
def intervals(
    estimates: Mapping[str, Estimate], label: str, highlight: Sequence[str], reference: float | None = None
) -> Axes:
    axes = rows_canvas(list(estimates))
    if reference is not None:
        axes.axvline(reference, color=GREY, linewidth=0.9, linestyle="--")
    value, low, high = np.array(list(estimates.values()), dtype=float).T
    colours = [BLUE if name in highlight else GREY for name in estimates]
    axes.hlines(range(len(value)), low, high, colours, linewidth=2, alpha=0.45)
    axes.scatter(value, range(len(value)), 22, colours, zorder=3)
    axes.set_xlabel(label)
    return axes


@chart
def dots(names: Sequence[str], series: Mapping[str, Sequence[Estimate]], label: str) -> Axes:
    """Several estimates on each name's line."""
    axes = rows_canvas(names, 0.13 * max(len(series), 2))
    for i, (name, estimates) in enumerate(series.items()):
        value, low, high = np.array(estimates, dtype=float).T
        height = np.arange(len(names)) + 0.2 * (i - (len(series) - 1) / 2)
        axes.hlines(height, low, high, SERIES[i], linewidth=1.6, alpha=0.45)
        axes.plot(value, height, MARKERS[i], color=SERIES[i], markersize=4, label=name)
    axes.set_xlabel(label)
    legend(axes)
    return axes


@chart
def lines(x: Sequence[float], series: Mapping[str, Sequence[Estimate]], labels: tuple[str, str]) -> Axes:
    axes = canvas()
    for i, (name, estimates) in enumerate(series.items()):
        value, low, high = np.array(estimates, dtype=float).T
        axes.fill_between(x, low, high, color=SERIES[i], alpha=0.08, linewidth=0)
        axes.plot(x, value, marker=MARKERS[i], color=SERIES[i], markersize=4, label=name)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    legend(axes)
    return axes


@chart
def by_day(
    days: Sequence[date],
    series: Mapping[str, Sequence[Estimate]],
    label: str,
    marked: Sequence[date],
    are_shares: bool = False,
) -> Axes:
    """No label is a user's, so the margins are fixed, which draws several times faster."""
    axes, x = Figure((WIDTH, 2.3)).add_axes((0.17, 0.1, 0.76, 0.76)), np.array(days, "datetime64[D]").astype(float)
    for i, (name, estimates) in enumerate(series.items()):
        value, low, high = np.array(estimates, dtype=float).T
        axes.fill_between(x, low, high, color=SERIES[i], alpha=0.15, linewidth=0)
        axes.vlines(x[: len(x) == 1], low[: len(x) == 1], high[: len(x) == 1], SERIES[i], alpha=0.4)
        axes.plot(
            x, value, marker=MARKERS[i], color=SERIES[i], markersize=3 if len(x) < 30 else 0, linewidth=1.3, label=name
        )
    for day in np.array(marked, dtype="datetime64[D]").astype(float):
        axes.axvline(day, color=PURPLE, linewidth=1, linestyle=":")
    ticks = x[-1] - np.unique(np.linspace(0, x[-1] - x[0], 4).round())
    axes.set_xticks(ticks, [f"{day.day} {day:%b}" for day in ticks.astype("datetime64[D]").tolist()])
    axes.set_ylabel(label)
    if are_shares:
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if np.ptp(axes.get_ylim()) > 0.05 else 1))
        axes.figure.legend(loc="upper center", ncols=2, borderaxespad=0)
    return axes


@chart
def calibration(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Axes:
    axes = canvas(3.0)
    for i, (name, (predicted, observed)) in enumerate(curves.items()):
        axes.plot(predicted, observed, marker=MARKERS[i], color=SERIES[i], markersize=4, label=name, zorder=5 - i)
    ends = max(min(np.min(curve) for curve in curves.values()) - 0.05, 0), 1
    axes.plot(ends, ends, color=GREY, linewidth=0.9, linestyle="--")
    axes.set(xlim=ends, ylim=ends, xlabel="Predicted chance", ylabel="Share correct")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend(axes)
    return axes


@chart
def bars(values: Mapping[str, float], label: str, highlight: str, start: float) -> Axes:
    axes = rows_canvas(list(values))
    colours = [BLUE if name == highlight else PALE for name in values]
    drawn = axes.barh(range(len(values)), np.array([*values.values()]) - start, 0.65, start, color=colours)
    axes.bar_label(drawn, [f"{value:.3f}" for value in values.values()], padding=3, fontsize=8.5)
    axes.margins(x=0.25)
    axes.set_xlabel(label)
    return axes


@chart
def outcomes(formats: Sequence[str], counts: np.ndarray) -> Axes:
    axes, (wrong, right) = rows_canvas(formats), counts.T
    axes.barh(range(len(formats)), right, 0.65, color=BLUE, label="correct")
    ends = axes.barh(range(len(formats)), wrong, 0.65, right, color=ORANGE, label="wrong")
    axes.bar_label(ends, [f"{share:.0%}" for share in right / (right + wrong)], padding=3, fontsize=8.5)
    axes.set(xlim=(0, counts.sum(axis=1).max() * 1.18), xlabel="Answers, with the share correct")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    legend(axes)
    return axes


@chart
def histogram(values: np.ndarray, label: str, weight: float = 1) -> Axes:
    """Of learners, each standing for `weight`. The scale is logarithmic where the values call for it."""
    axes, low, high = canvas(2.4), max(values.min(), 1), max(values.max(), 1)
    if high > 20 * low and high > 10 * np.median(values):
        edges = np.unique(np.geomspace(low, high + 1, 31).round())
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, np.log10(high / low))
    else:
        step = np.ceil((high - low + 1) / 30)
        edges = np.arange(low, high + step + 1, step) - 0.5
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    counts = np.histogram(np.maximum(values, 1), edges)[0] * weight
    axes.bar(edges[:-1], counts, np.diff(edges), align="edge", color=BLUE, edgecolor="white", linewidth=0.6)
    axes.axvline(np.median(values), color=ORANGE, linewidth=1.4, label=f"median {np.median(values):,.0f}")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="x", visible=False)
    axes.set(xlabel=label, ylabel="Learners")
    legend(axes)
    return axes


@chart
def ranks(corpus: np.ndarray, estimated: np.ndarray) -> Axes:
    """Points carry no words: some lists' terms bar passing a word's rank on."""
    axes, estimated = canvas(3.0), np.maximum(estimated, 1)
    ends = min(corpus.min(), estimated.min()) / 1.5, max(corpus.max(), estimated.max()) * 1.5
    axes.plot(corpus, estimated, "o", color=BLUE, markersize=2.8, alpha=0.4, markeredgewidth=0)
    axes.plot(ends, ends, color=GREY, linewidth=0.9, linestyle="--")
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="Rank in the corpus", ylabel="Estimated rank")
    for axis in (axes.xaxis, axes.yaxis):
        plain_log_ticks(axis, np.log10(ends[1] / ends[0]))
    return axes
