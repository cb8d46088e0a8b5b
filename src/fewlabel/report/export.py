"""Writing a table for a paper: CSV, Markdown and LaTeX. Users' text stays text in each."""

import itertools
import re

import pandas as pd

from fewlabel.core.files import csv_bytes
from fewlabel.report.tables import TextTable

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ a bracket would start an argument, and a star a variant
    "]": "{]}",
    "*": "{*}",
    "²": r"\textsuperscript{2}",
    "\n": " ",
}


def export(table: TextTable) -> dict[str, bytes]:
    """Return the content of each of the table's files, by name."""
    return {
        f"{table.name}.csv": csv_bytes(as_frame(table)),
        f"{table.name}.md": as_markdown(table).encode(),
        f"{table.name}.tex": as_latex(table).encode(),
    }


def as_frame(table: TextTable) -> pd.DataFrame:
    """Return a table's texts, with one line of header."""
    names = [" / ".join(filter(None, column)) for column in table.header]
    return pd.DataFrame([[entry.text for entry in row] for row in table.rows], columns=names)


def as_markdown(table: TextTable) -> str:
    """Return a table in Markdown, with its title and note below it."""
    emphasis = {"best": "**{}**", "worst": "*{}*"}
    lines = [
        [markdown_text(name) for name in as_frame(table).columns],
        [":--" if a == "l" else "--:" for a in _alignment(table)],
    ]
    lines += [[emphasis.get(entry.mark, "{}").format(markdown_text(entry.text)) for entry in row] for row in table.rows]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{body}\n\n{markdown_text(f'{table.title}. {table.note}')}\n"


def as_latex(table: TextTable) -> str:
    """Return a table as a LaTeX tabular for booktabs."""
    emphasis = {"best": r"\textbf{%s}", "worst": r"\textit{%s}"}
    groups = [(name, len(list(run))) for name, run in itertools.groupby(group for group, _ in table.header)]
    head = [[rf"\multicolumn{{{span}}}{{c}}{{{latex_text(name)}}}" for name, span in groups]] if len(groups) > 1 else []
    head.append([latex_text(name) for _, name in table.header])
    body = [[emphasis.get(entry.mark, "%s") % latex_text(entry.text) for entry in row] for row in table.rows]
    top, rest = ([" & ".join(line) + r" \\" for line in lines] for lines in (head, body))
    opening = [
        f"% {latex_text(f'{table.title}. {table.note}')}",
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{_alignment(table)}}}",
    ]
    return "\n".join([*opening, r"\toprule", *top, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}", ""])


def _alignment(table: TextTable) -> str:
    return "l" * table.n_names + "r" * (len(table.header) - table.n_names)


def markdown_text(text: str) -> str:
    """Escape text so that Markdown shows it as it is, on one line."""
    return re.sub(r"([\\`*|<>\[\]&$~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))


def latex_text(text: str) -> str:
    """Escape text so that LaTeX shows it as it is."""
    return "".join(_LATEX.get(character, character) for character in text)
