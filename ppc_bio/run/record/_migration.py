"""Bringing the description of a saved run up to the current format."""

from typing import Any

from ..._contract import part_name
from ._verification import DoubtCause

FORMAT_VERSION = 5


def migrated(run: dict[str, Any], version: int) -> dict[str, Any]:
    # Formats 4 and 5 only add to format 3.
    for step in (_from_format_1, _from_format_2)[version - 1 :]:
        run = step(run)
    return run


def _from_format_2(run: dict[str, Any]) -> dict[str, Any]:
    """Format 2 has its findings and notes as sentences, and other names in a check's coverage."""
    names = {"stretches": "spans", "heirs": "cut_short", "look": "answer"}
    checks = [
        check | {"coverage": {names.get(key, key): x for key, x in check["coverage"].items()}}
        for check in run["checks"]
    ]
    return run | {
        "checks": checks,
        "foreign": not run["audited"],
        "verification": run["verification"] | {"doubts": run["doubts"]},
        "saved_text": (run["findings"], run["notes"]),
    }


def _from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has doubts and the audit only as notes, and not what follows from which solve."""
    variables, status = run["variables"], part_name("", "status")
    doubts = []
    if draws := run["verification"]["draws"].get("independent_differed"):
        blocks = [name.removesuffix(status) for name in variables if name.endswith(status)]
        weighted = "prior" in run["potentials"].values()
        reached = [
            name
            for name, info in variables.items()
            if weighted or info["parents"] or info["role"] != "free"
        ]
        cause, block = DoubtCause.SOLVERS_DISAGREE.value, " or ".join(blocks)
        doubts = [{"cause": cause, "block": block, "draws": draws, "variables": reached}]
    audited = not any("could not audit" in note for note in run["notes"])
    named = {*variables, *run["summaries"]}
    checks = [
        c | {"coverage": _coverage(c, c["name"] in named), "limit": ""} for c in run["checks"]
    ]
    added = {"doubts": doubts, "audited": audited, "checks": checks, "dependence": None}
    return {"booleans": []} | run | added


def _coverage(check: dict[str, Any], named: bool) -> dict[str, Any]:
    """Format 1 covers the intervals between the chosen outputs, unless each has its own row."""
    dim = check["time_dim"]
    if dim is None or not named or dim in check["levels"][0]:
        return {}
    chosen = {*check["selected"].get(dim, ())}
    points = sorted(position for position in chosen if position and position - 1 not in chosen)
    return {"axis": 1 + check["dims"].index(dim), "points": points}
