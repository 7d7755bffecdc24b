"""Draws the table of run.py: each kernel's time and memory under both compilers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

COLOURS = {"gradalog": "#1f6fb2", "peer": "#c9c9c9"}


def draw(rows: Sequence[Mapping[str, str]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.38 * len(rows) + 1), layout="constrained")
    times, memory = figure.subplots(1, 2, sharey=True)
    for shift, (compiler, colour) in zip((-0.2, 0.2), COLOURS.items(), strict=True):
        columns = f"Derivative, {compiler} (ms)", f"Memory, {compiler} (MiB)"
        known = [(at, row) for at, row in enumerate(rows) if row.get(columns[0], "-") != "-"]
        places = [at + shift for at, _ in known]
        costs = [float(row[columns[0]]) / float(row["Function (ms)"]) for _, row in known]
        sizes = [float(row[columns[1]]) for _, row in known]
        for axes, values in ((times, costs), (memory, sizes)):
            bars = axes.barh(places, values, 0.38, color=colour, label=compiler)
            axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
            axes.spines[["top", "right"]].set_visible(False)
            axes.margins(x=0.1)
    times.set_yticks(range(len(rows)), [row["Kernel"] for row in rows])
    times.invert_yaxis()
    times.set_xlabel("derivative's time over the function's (less is better)")
    memory.set_xlabel("peak memory, MiB")
    memory.legend(frameon=False, loc="center right")
    figure.savefig(path, dpi=90)
