"""Show each paper on one page: what it claims, what we get, and whether the two agree."""

PAPERS = {"royal-road": "paper-", "variable-length": "variable-length"}
"""For each paper, how the names of its bundled sweeps begin. NAME is stored as NAME.zarr."""
FIGURES = "figures"
