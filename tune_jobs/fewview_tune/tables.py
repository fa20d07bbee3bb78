"""Result tables as people read them, and as CSV, Markdown and LaTeX in which a user's text stays text."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from fewview_tune.summary import Results

_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's \\, a bracket or a star would be read as its option.
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


def summary_table(results: Results) -> pd.DataFrame:
    """A row of text per setting."""
    rows = []
    for row in results.summary.to_dict("records"):
        remarks = ["winner"] * row["winner"]
        remarks += [f"{row[state]} {state}" for state in ("failed", "stopped", "pending") if row[state]]
        rows.append(
            {key: _shown(row[key]) for key in results.keys}
            | {
                "test": mean_text(row["score"], row["deviation"]),
                "validation": mean_text(row["validation"], row["validation_deviation"]),
                "against base": "base" if row["base"] else _number(row["difference"], "+.1f"),
                "p": "<0.001" if row["p_value"] < 0.001 else _number(row["p_value"], ".3f"),
                "seeds": str(row["seeds"]),
                "remarks": ", ".join(remarks),
            }
        )
    return pd.DataFrame(rows)


def policy_table(results: Results) -> pd.DataFrame:
    """Test scores: a column per policy, or a row per policy where there is just one setting."""
    if len(results.summary) == 1:
        return joined_table({"test": results})
    rows: dict[int, dict[str, str]] = {}
    for row in results.policies.to_dict("records"):
        cells = rows.setdefault(row["setting"], {key: _shown(row[key]) for key in results.keys})
        cells[f"{row['network']} {row['policy']}"] = mean_text(row["score"], row["deviation"])
    return pd.DataFrame(rows.values()).fillna("")


def joined_table(sweeps: Mapping[str, Results]) -> pd.DataFrame:
    """A column of test scores per sweep: by setting, or by policy where each sweep has just one setting."""
    by_policy = all(len(results.summary) == 1 for results in sweeps.values())
    keys = list(dict.fromkeys(key for results in sweeps.values() for key in results.keys))
    keys = ["network", "policy"] if by_policy else keys
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for name, results in sweeps.items():
        column = f"{name} (test)" if name in keys else name
        for row in (results.policies if by_policy else results.summary).to_dict("records"):
            labels = {key: _shown(row.get(key, "")) for key in keys}
            rows.setdefault(tuple(labels.values()), labels)[column] = mean_text(
                row["score"], row["deviation"]
            )
    return pd.DataFrame(rows.values()).fillna("")


def mean_text(mean: float, deviation: float) -> str:
    return _number(mean, ".1f") + ("" if pd.isna(deviation) else f" ± {deviation:.1f}")


def to_markdown(table: pd.DataFrame, notes: list[str]) -> str:
    def escaped(text: str) -> str:
        # An underscore within a word marks nothing up, and keys are full of them.
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))

    header, *rows = _padded([[escaped(cell) for cell in row] for row in _cells(table)])
    lines = [f"| {' | '.join(row)} |" for row in [header, ["-" * len(cell) for cell in header], *rows]]
    return "\n\n".join(["\n".join(lines), *map(escaped, notes)]) + "\n"


def to_latex(table: pd.DataFrame, notes: list[str]) -> str:
    """A tabular for the booktabs package, after the notes as comments."""
    escaped = [[_one_line(cell).translate(str.maketrans(_LATEX)) for cell in row] for row in _cells(table)]
    header, *rows = [" & ".join(row) + r" \\" for row in _padded(escaped)]
    lines = [f"% {_one_line(note)}" for note in notes]
    lines += [rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return [list(table.columns), *table.to_numpy().tolist()]


def _padded(rows: list[list[str]]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _number(value: float, form: str) -> str:
    return "" if pd.isna(value) else format(value, form)


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
