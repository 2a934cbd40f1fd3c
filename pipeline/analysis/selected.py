"""Give the groups of a selected tree, whose stored summaries may describe other runs."""

import xarray as xr

from ..model.variables import GENERATIONS
from .selections import analyse


def selected_group(tree: xr.DataTree, name: str) -> xr.Dataset:
    """Return a group of a tree. If it summarises other runs than the tree's, compute it again.

    Selecting replicates leaves the stored summaries as they are, and so does selecting values of
    an axis that a summary combines. A summary in an outdated meaning is computed again too.
    """
    group = tree.children[name].to_dataset()
    if "runs" not in group or "runs" not in tree.children:
        return group
    lengths, summarised = tree[GENERATIONS.path].compute(scheduler="sync"), group["runs"]
    finished = lengths == (lengths.max("replicate") if "replicate" in lengths.dims else lengths)
    counts = finished.sum([dim for dim in finished.dims if dim not in summarised.dims])
    is_resampled = not all(index.is_unique for index in finished.indexes.values())
    if counts.variable.broadcast_equals(summarised.variable) and not (
        is_resampled or "outdated" in group.attrs
    ):
        return group
    return analyse(tree).children[name].to_dataset()
