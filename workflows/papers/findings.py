"""Sum up the verdicts of a paper's page."""

from collections.abc import Mapping

from ...pipeline.report.page import Finding, Tone

_OUTCOMES: dict[str, tuple[str, Tone]] = {
    "agrees": ("Reproduced", "good"),
    "partly": ("Reproduced in part", "warning"),
    "disagrees": ("Not reproduced", "bad"),
}


def findings(agreements: Mapping[str, str]) -> list[Finding]:
    """Return a finding for each agreement that occurs, with links to the items that have it."""
    return [
        Finding(f"{words}, {len(items)} of {len(agreements)}:", tone, see=items)
        for outcome, (words, tone) in _OUTCOMES.items()
        if (items := [item for item, agreement in agreements.items() if agreement == outcome])
    ]
