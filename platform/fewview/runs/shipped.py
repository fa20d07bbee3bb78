"""What a run ships: the network and the policy that scored best on validation."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]
FEW_VIEWS = ("selector", "validation_best")


def best_row(results: Sequence[Row], policies: Sequence[str], network: str | None = None) -> Row:
    """Of equals, the fixed network wins, and then the earlier policy. With no such row, it is empty."""

    def merit(row: Row) -> tuple[float, bool, int]:
        # A fixed choice was itself picked on validation, so its cross-validated score stands for it.
        score = row.get("cross_validated" if row["policy"] == "validation_best" else "validation", -1e9)
        return round(score, 6), row["network"] == "fixed", -policies.index(row["policy"])

    rows = [row for row in results if row["policy"] in policies and network in (None, row["network"])]
    return max(rows, key=merit, default={})


def shipped_row(results: Sequence[Row], network: str | None = None) -> Row:
    """What `predict` does unasked: few views where the run has a selector, and else all of them."""
    policies = FEW_VIEWS if best_row(results, ["selector"], network) else ["all"]
    return best_row(results, policies, network)
