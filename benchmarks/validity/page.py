"""``python -m benchmarks.validity.page`` redraws the plot and the short table of docs/validity.md from its data."""

from __future__ import annotations

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

DOCS = Path(__file__).parents[2] / "docs"
COVERAGE, REJECTION = (0.925, 0.975), 0.065
_TABLE = re.compile(r"^\| default interval or test \|.*?\n\n", re.DOTALL | re.MULTILINE)
_LEAST_SHOWN = 0.78


def defaults(folder: Path = DOCS / "data") -> pd.DataFrame:
    """The rows of both data files that judge a default interval or test against what it is meant for."""
    folds, resamples = (pd.read_csv(folder / f"validity-{half}.csv") for half in ("cross-validation", "bootstrap"))
    own_target = ~folds["problem"].str.endswith("mean over training sets")
    rows = pd.concat([folds[(folds["method"] == "default") & own_target], resamples], ignore_index=True)
    rows["procedure"] = rows["procedure"].mask(rows["procedure"].str.endswith("Parametric"), "Parametric")
    rows["procedure"] = rows["procedure"].str.replace(r"^(\w+), .*", r"\1", regex=True)
    rows["procedure"] = rows["procedure"].replace(dict.fromkeys(("5-fold", "10-fold", "hashed folds"), "k-fold"))
    rows.loc[rows["problem"].str.startswith("survival"), "procedure"] += ", survival"
    grouped = rows["problem"].str.contains("group|cluster")
    within = np.where(rows["measure"] == "coverage", rows["value"].between(*COVERAGE), rows["value"] <= REJECTION)
    return rows.assign(small=rows["units"] < np.where(grouped, 10, 50), within=within)


def table(rows: pd.DataFrame) -> str:
    """A line for each procedure, over its cells of at least 50 rows or 10 groups, with the two halves side by side."""
    lines = [
        "| default interval or test | reporting: on target | measured | width | setting: on target | measured |",
        "|---" * 6 + "|",
    ]
    judged = rows[~rows["small"] | (rows["measure"] == "rejection")].sort_values("measure", kind="stable")
    groups = [(procedure, cells) for (_, procedure), cells in judged.groupby(["measure", "procedure"], sort=False)]
    for name, cells in [("**all intervals**", judged[judged["measure"] == "coverage"]), *groups]:
        reporting, setting = (cells[cells["half"] == half] for half in ("reporting", "setting"))
        ratios = (reporting["width"] / reporting["oracle_width"]).dropna()
        width = f"{ratios.median():.2f}" if len(ratios) else ""
        lines.append(f"| {name} | {_figures(reporting)} | {width} | {_figures(setting)} |")
    return "\n".join(lines) + "\n\n"


def _figures(cells: pd.DataFrame) -> str:
    if cells.empty:
        return " | "
    ends = " to ".join(dict.fromkeys(f"{end:.1%}" for end in cells["value"].agg(["min", "max"])))
    verb = "covers" if cells["measure"].iloc[0] == "coverage" else "rejects"
    return f"{cells['within'].sum()} of {len(cells)} | {verb} {ends}"


def draw(rows: pd.DataFrame, path: Path) -> None:
    """A dot for each cell's coverage, a line of dots for each procedure."""
    rows = rows[rows["measure"] == "coverage"]
    lines, names = pd.factorize(rows["procedure"])
    heights = lines + (rows.groupby("procedure").cumcount().to_numpy() % 5 - 2) * 0.09
    figure, ax = plt.subplots(figsize=(9, 1.5 + 0.33 * len(names)), layout="constrained")
    ax.axvspan(*COVERAGE, color="0.92", label="target")
    ax.axvline(0.95, color="0.6", lw=1)
    small, shown = rows["small"].to_numpy(), rows["value"].clip(lower=_LEAST_SHOWN)
    ax.scatter(shown[~small], heights[~small], 22, "#0072b2", label="from 50 rows or 10 groups")
    ax.scatter(shown[small], heights[small], 22, "none", edgecolors="#d55e00", label="fewer")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlim=(_LEAST_SHOWN - 0.005, 1), ylim=(len(names) - 0.5, -0.5))
    ax.set_xlabel(f"coverage of the default 95% interval (any under {_LEAST_SHOWN:.0%} is drawn there)")
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:.1%}")
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
    plt.close(figure)


if __name__ == "__main__":
    plt.switch_backend("agg")
    found, page = defaults(), DOCS / "validity.md"
    draw(found, DOCS / "images" / "validity.png")
    page.write_text(_TABLE.sub(table(found), page.read_text("utf-8")), "utf-8")
