"""A table, and its forms: text for a terminal, CSV, Markdown and LaTeX."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leafjax.files import remove, write_records, write_text

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    # After a row's closing backslashes, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
}


@dataclass
class Table:
    name: str  # of its files
    title: str
    header: list[str]
    rows: list[list[str]]
    text: set[str] = field(default_factory=set)  # the columns that are aligned left
    notes: list[str] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)  # for the CSV: the numbers, unrounded

    def escaped(self, escape: Callable[[str], str]) -> list[list[str]]:
        """The header and the rows, each cell on one line and padded to its column's width."""
        lines = [[escape(" ".join(cell.split())) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.ljust if name in self.text else str.rjust for name in self.header]
        return [
            [pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)] for line in lines
        ]


def as_text(table: Table) -> str:
    return "\n".join([table.title, *("  ".join(line).rstrip() for line in table.escaped(str))])


def _markdown(text: str) -> str:
    # An underscore within a word is no emphasis, and most keys have one.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def as_markdown(table: Table) -> str:
    header, *rows = table.escaped(_markdown)
    rule = [
        (":{}" if name in table.text else "{}:").format("-" * max(len(cell) - 1, 1))
        for name, cell in zip(table.header, header, strict=True)
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))
    return "\n\n".join([f"### {_markdown(table.title)}", grid, *map(_markdown, table.notes)]) + "\n"


def _latex(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", text.translate(str.maketrans(_LATEX)))


def as_latex(table: Table) -> str:
    """A `tabular` with booktabs rules, to `\\input` into a float. Its title and notes are comments."""
    header, *rows = (" & ".join(line) + r" \\" for line in table.escaped(_latex))
    comments = [f"% {' '.join(line.split())}" for line in (table.title, *table.notes)]
    columns = "".join("l" if name in table.text else "r" for name in table.header)
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*comments, rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""])


def write_table(folder: Path, table: Table) -> None:
    """A table without rows has no files."""
    if not table.rows:
        for suffix in ("csv", "md", "tex"):
            remove(folder / f"{table.name}.{suffix}")
        return
    write_records(folder / f"{table.name}.csv", table.records)
    write_text(folder / f"{table.name}.md", as_markdown(table))
    write_text(folder / f"{table.name}.tex", as_latex(table))
