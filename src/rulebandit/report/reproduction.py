"""The folder that reproducing a paper leaves: results.csv, the figures and one page."""

import csv
from pathlib import Path
from typing import Any

from markupsafe import Markup
from matplotlib.figure import Figure

from rulebandit.core.saving import replacing
from rulebandit.experiments.findings import Finding
from rulebandit.report.figures import inline_svg, save_figure
from rulebandit.report.html import render


def keep_figure(figure: Figure, folder: Path, name: str) -> Markup:
    """Save a figure beside the page, and return it for the page itself."""
    save_figure(figure, folder / f"{name}.png")
    figure.set_layout_engine("none")  # it is laid out now, which is half of the work
    return inline_svg(figure)


def write_findings(folder: Path, findings: list[Finding], template: str, **values: Any) -> None:
    with replacing(folder / "report.html") as page, replacing(folder / "results.csv") as table:
        page.write_text(render(template, **values), "utf-8")
        with table.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([Finding._fields, *findings])
