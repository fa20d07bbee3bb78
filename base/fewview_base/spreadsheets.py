"""Writing tables that people open in a spreadsheet."""

from typing import Any

import pandas as pd


def to_csv(table: pd.DataFrame) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    return str(table.map(inert).to_csv(index=False))
