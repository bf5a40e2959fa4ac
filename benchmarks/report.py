"""Markdown tables, and the plot."""

import os
import platform

import psutil

from benchmarks.meters import MEGABYTE


def machine():
    memory = psutil.virtual_memory().total / MEGABYTE / 1024
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), {memory:.0f} GB, {platform.system()},"
        f" Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f} at the start"
    )


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else value or ""


def print_table(title, header, rows):
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [[text.ljust(width) for text, width in zip(row, widths, strict=True)] for row in cells]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n## {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def plot(panels, caption, path):
    """`panels` maps a measure to the value of each system."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.6), dpi=130, layout="constrained")
    for axes, (measure, values) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        colours = ["#1f6feb" if title.startswith("Inquest") else "#9aa4b1" for title in values]
        bars = axes.barh(list(values), list(values.values()), color=colours)
        axes.bar_label(bars, [_cell(value) for value in values.values()], padding=4)
        axes.set_title(measure, loc="left", fontweight="bold", fontsize=11)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.set_xticks([])
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel(caption, fontsize=8, color="#57606a")
    figure.savefig(path)
