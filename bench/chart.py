#!/usr/bin/env python3
"""Draws the README's chart from the first table of docs/reference/performance.md."""

import itertools
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs/reference"
WIDTH, TOP, ROW, BAR, LABELS, UNIT = 740, 60, 44, 11, 240, 40
COLOURS = {"Ingot": "#c77d0a", "torch.compile": "#4a78b0", "PyTorch as a CUDA graph": "#9aa3ad"}


def first_table(page: str) -> list[list[str]]:
    lines = itertools.dropwhile(lambda line: not line.startswith("|"), page.splitlines())
    rows = itertools.takewhile(lambda line: line.startswith("|"), lines)
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in rows][2:]


def bar(y: int, speed: float, time: str, colour: str) -> list[str]:
    return [
        f'<rect x="{LABELS}" y="{y}" width="{UNIT * speed:.0f}" height="{BAR}" fill="{colour}"/>',
        f'<text x="{LABELS + UNIT * speed + 6:.0f}" y="{y + 10}" font-size="11">{speed:.1f}&#215;, {time} ms</text>',
    ]


def draw(rows: list[list[str]]) -> str:
    height = TOP + ROW * len(rows) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"',
        ' font-family="sans-serif" font-size="13" fill="#24292f">',
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">Times as fast as PyTorch as a CUDA graph (FP16, H100)</text>',
    ]
    for index, (runtime, colour) in enumerate(COLOURS.items()):
        x = LABELS + 150 * index
        parts += [
            f'<rect x="{x}" y="36" width="{BAR}" height="{BAR}" fill="{colour}"/>',
            f'<text x="{x + BAR + 5}" y="46">{runtime}</text>',
        ]
    for index, (model, batch, own, graph, compiled, *_) in enumerate(rows):
        top = TOP + ROW * index
        parts.append(f'<text x="{LABELS - 8}" y="{top + 22}" text-anchor="end">{escape(model)}, batch {batch}</text>')
        for place, (time, colour) in enumerate(zip((own, compiled, graph), COLOURS.values(), strict=True)):
            parts += bar(top + place * (BAR + 1), float(graph) / float(time), time, colour) if time else []
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(draw(first_table((DOCS / "performance.md").read_text())))
