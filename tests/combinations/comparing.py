"""Compare what two stores say of the same points, whatever their dimensions."""

import numpy as np
import xarray as xr


def loaded(store):
    return xr.open_datatree(store, engine="epochal").load()


def cells(tree):
    """Return the parameters of each point that has runs, and its place in the grid."""
    has_runs = tree["runs/generations"].notnull().any("replicate")
    columns = {n: v.variable.set_dims(has_runs.sizes).values for n, v in has_runs.coords.items()}
    return [
        (
            {n: v.item(*index) for n, v in columns.items()},
            dict(zip(has_runs.dims, index, strict=True)),
        )
        for index in np.argwhere(has_runs.values).tolist()
    ]


def values_at(tree, place, groups=None):
    """Return each variable of one point. Thresholds belong to no single point."""
    return {
        f"{group}/{name}": variable.variable.isel(place).values
        for group, node in tree.children.items()
        if group != "threshold" and group in (groups or tree.children)
        for name, variable in node.data_vars.items()
    }


def assert_same(a, b, where, *, a_has_more=False):
    """Hold two points' variables against each other. The longer array may end in padding."""
    for path in a.keys() & b.keys():
        shape = np.maximum(a[path].shape, b[path].shape).astype(int)
        ours, theirs = np.full(shape, np.nan), np.full(shape, np.nan)
        ours[tuple(map(slice, a[path].shape))] = a[path]
        theirs[tuple(map(slice, b[path].shape))] = b[path]
        if a_has_more:
            ours = np.where(np.isnan(theirs), np.nan, ours)
        np.testing.assert_allclose(ours, theirs, 1e-6, 1e-12, err_msg=f"{path} at {where}")


def places_of(tree, point):
    """Return the places of the points that have these values, as far as the tree names them."""
    found = [
        place
        for own, place in cells(tree)
        if all(own.get(name, value) == value for name, value in point.items())
    ]
    assert found, f"no point has {point}"
    return found
