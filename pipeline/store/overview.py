"""A tree that introduces itself in a few lines, in a terminal and in a notebook."""

import html
import json
from typing import Any, Self

import xarray as xr

from .layout import GENERATIONS

_MOST_VALUES, _MOST_NAMES = 6, 4
_NOT_MAIN = ("_low", "_high", "_in_range", "_lower_bound", "_over_", "paper_", "refined_")
_HINT = 'tree["GROUP"] shows a group in full, and tree.sel(...) selects in all groups.'


class StoreTree(xr.DataTree):
    """The root of a store: an `xarray.DataTree` that prints as a short overview."""

    __slots__ = ()

    @classmethod
    def from_dict(cls, *args: Any, **kwargs: Any) -> Self:
        """Make a tree as xarray does. The groups below the root are of xarray's own class."""
        tree = xr.DataTree.from_dict(*args, **kwargs)
        return cls(tree.to_dataset(), tree.children, tree.name)

    def map_over_datasets(self, *args: Any, **kwargs: Any) -> Any:
        """Map as xarray does, but keep this class. `xarray.open_datatree` passes through here."""
        mapped = super().map_over_datasets(*args, **kwargs)
        if isinstance(mapped, tuple):
            return mapped
        return type(self)(mapped.to_dataset(), mapped.children, mapped.name)

    def __repr__(self) -> str:  # type: ignore[override]
        if not self._is_a_store():
            return super().__repr__()
        heading, axes, groups = self._overview()
        width = max(map(len, [*axes, *groups]))
        lines = [heading]
        for title, table in (("Axes:", axes), ("Groups:", groups)):
            lines += [title, *(f"  {name:{width}}  {text}" for name, text in table.items())]
        return "\n".join(filter(None, [*lines, self.attrs.get("outdated"), _HINT]))

    __str__ = __repr__

    def _repr_html_(self) -> Any:
        if not self._is_a_store():
            return super()._repr_html_()  # type: ignore[no-untyped-call]
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _is_a_store(self) -> bool:
        """Return whether this still has a store's form, as what users compute from it may not."""
        runs = self.children.get(GENERATIONS.group)
        return (
            {"sweep", "schema"} <= set(self.attrs) and runs is not None and GENERATIONS.name in runs
        )

    def _overview(self) -> tuple[str, dict[str, str], dict[str, str]]:
        """Return a heading, the values of each axis, and each group's main variables."""
        sweep, runs = json.loads(self.attrs["sweep"]), self[GENERATIONS.path]
        settings = (
            f"{name} = {json.dumps(sweep[name])}"
            for name in ("model", "generations", "evaluations", "seed", "fitness", "stop")
            if sweep.get(name) not in (None, [], "n")
        )
        axes = [*json.loads(self.attrs["grid"]), "replicate"]
        return (
            f"<xarray.DataTree of an epochal store: {', '.join(settings)}>",
            {name: _values(runs[name]) for name in axes if name in runs.coords},
            {name: _main_variables(group) for name, group in self.children.items()},
        )


def _values(coordinate: Any) -> str:
    values = [f"{v:.6g}" if isinstance(v, float) else str(v) for v in coordinate.values.flat]
    if len(values) > _MOST_VALUES:
        return f"{values[0]}, {values[1]}, ..., {values[-1]} ({len(values):,} values)"
    return ", ".join(values)


def _main_variables(group: xr.DataTree) -> str:
    """Return a group's first variables. Those that have limits are its results, and come first."""
    names = [str(n) for n in group.data_vars if not any(part in str(n) for part in _NOT_MAIN)]
    shown = sorted(names, key=lambda name: f"{name}_low" not in group.data_vars)[:_MOST_NAMES]
    rest = len(group.data_vars) - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest else "")
