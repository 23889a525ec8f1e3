"""Draw a race's results as plain SVG: a panel of bars for each workload, on its own scale."""

from __future__ import annotations

from xml.sax.saxutils import escape

from bench import report
from bench.race import Timing, is_ours

COLUMNS = 2
PANEL_WIDTH = 420
LABEL_WIDTH = 135
BAR_WIDTH = 195
ROW_HEIGHT = 20
# A page cannot style an image, so these colours have to suit both white and near black.
INK = "#737b85"
OURS = "#d1650f"
THEIRS = "#9198a1"


def svg(results: report.Results, caption: str) -> str:
    panels, shapes, top = list(results.items()), [], 0
    for start in range(0, len(panels), COLUMNS):
        band = panels[start : start + COLUMNS]
        for column, (workload, row) in enumerate(band):
            shapes.append(f'<g transform="translate({column * PANEL_WIDTH + 4} {top})">')
            shapes += [*_panel(workload, row), "</g>"]
        top += ROW_HEIGHT * (max(len(row) for _, row in band) + 2)
    note = f" {report.SINGLE_NOTE}." * report.has_single_runs(results)
    shapes.append(_text(4, top + 8, f"{caption}. Shorter is faster.{note}", 'font-size="12"'))
    size = (
        f'viewBox="0 0 {COLUMNS * PANEL_WIDTH} {top + ROW_HEIGHT}" width="{COLUMNS * PANEL_WIDTH}"'
    )
    style = f'font-family="system-ui, sans-serif" font-size="14" fill="{INK}"'
    start_tag = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>'
    return "\n".join([start_tag, f"<title>{escape(caption)}</title>", *shapes, "</svg>\n"])


def _panel(workload: str, row: dict[str, Timing]) -> list[str]:
    shapes = [_text(0, 16, workload, 'font-weight="bold" font-size="16"')]
    longest = max(row.values()).median
    for index, name in enumerate(sorted(row, key=row.__getitem__), start=1):
        width = max(1, round(BAR_WIDTH * row[name].median / longest))
        top = index * ROW_HEIGHT + 5
        colour, style = (
            (OURS, f'fill="{OURS}" font-weight="bold"') if is_ours(name) else (THEIRS, "")
        )
        label = f"{report.seconds(row[name].median)} s{report.SINGLE_MARK * row[name].is_single}"
        shapes += [
            _text(LABEL_WIDTH - 8, top + 12, name, f'text-anchor="end" {style}'),
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{width}" height="14" fill="{colour}"/>',
            _text(LABEL_WIDTH + width + 6, top + 12, label, style),
        ]
    return shapes


def _text(x: int, y: int, text: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'
