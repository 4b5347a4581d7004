#!/usr/bin/env python3
"""Draws the README's chart from the first table of docs/reference/performance.md."""

import itertools
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs/reference"
WIDTH, TOP, ROW, LABELS, UNIT = 740, 44, 24, 240, 40


def first_table(page: str) -> list[list[str]]:
    lines = itertools.dropwhile(lambda line: not line.startswith("|"), page.splitlines())
    rows = itertools.takewhile(lambda line: line.startswith("|"), lines)
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in rows][2:]


def draw(rows: list[list[str]]) -> str:
    height = TOP + ROW * len(rows) + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"',
        ' font-family="sans-serif" font-size="13" fill="#24292f">',
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">Times faster than PyTorch as a CUDA graph (FP16, H100)</text>',
    ]
    for index, (model, batch, own, peer, *_) in enumerate(rows):
        y, speedup = TOP + ROW * index, float(peer) / float(own)
        parts += [
            f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(model)}, batch {batch}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{UNIT * speedup:.0f}" height="17" fill="#c77d0a"/>',
            f'<text x="{LABELS + UNIT * speedup + 6:.0f}" y="{y + 13}">{speedup:.1f}&#215;, {own} ms</text>',
        ]
    parts += [
        f'<path d="M{LABELS + UNIT} {TOP - 6}V{height - 26}" stroke="#24292f" stroke-dasharray="3"/>',
        f'<text x="{LABELS + UNIT}" y="{height - 10}" text-anchor="middle">PyTorch</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(draw(first_table((DOCS / "performance.md").read_text())))
