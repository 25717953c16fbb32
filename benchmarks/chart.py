"""One chart: how many times better than the best peer, for each piece of work that has a target."""

from collections.abc import Iterable
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.report import Result, number

_AHEAD, _BEHIND = "#2a7ab0", "#c8553d"


def draw(results: Iterable[Result], path: Path) -> None:
    rows = [one for result in results for one in result.comparisons if one.target and not one.within][::-1]
    figure = Figure(figsize=(9, 1.2 + 0.36 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places, ratios = range(len(rows)), [row.ratio for row in rows]
    colours = [_AHEAD if ratio >= 1 else _BEHIND for ratio in ratios]
    axes.barh(places, [ratio - 1 for ratio in ratios], height=0.6, left=1, color=colours)
    axes.scatter([row.target for row in rows], places, marker="|", s=260, color="black", zorder=3, label="target")
    for place, row in enumerate(rows):
        label = f"{number(row.ratio)}x  ({number(row.ours)} against {number(row.theirs)} {row.unit})"
        axes.annotate(label, (1.01, place), xycoords=("axes fraction", "data"), va="center", fontsize=9)
    axes.set_yticks(places, [row.work for row in rows], fontsize=9)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle("Times better than the best peer")
    figure.legend(loc="outside lower center", frameon=False, markerscale=0.6)
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "memtools"}):
        figure.savefig(path, metadata={"Date": None})
