"""The xarray engine "epochal". xarray imports this at every start, so the rest loads on use."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from ...errors import InputError


class EpochalBackend(BackendEntrypoint):
    """Lets xarray open a store as `epochal.open` does, but without Dask."""

    description = "Open an epochal store, with its runs laid out over the parameter grid"
    supports_groups = True
    open_dataset_parameters = (
        *("filename_or_obj", "drop_variables", "group", "mask_and_scale", "decode_coords"),
        *("decode_times", "decode_timedelta", "use_cftime", "concat_characters"),
    )

    def open_groups_as_dict(self, filename_or_obj: Any, **options: Any) -> dict[str, xr.Dataset]:
        """Open every group, by its path."""
        tree = self.open_datatree(filename_or_obj, **options)
        return tree.to_dict(relative=bool(options.get("group")))

    def open_dataset(
        self, filename_or_obj: Any, *, group: str | None = None, **options: Any
    ) -> xr.Dataset:
        """Open one group, which is ``traces`` by default."""
        group = "traces" if group is None else group
        return self.open_datatree(filename_or_obj, group=group, **options).to_dataset()

    def open_datatree(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        mask_and_scale: bool | Mapping[str, bool] = True,
        decode_coords: bool | str = True,
        decode_times: Any = False,
        decode_timedelta: Any = False,
        use_cftime: Any = None,
        concat_characters: Any = True,  # no variable is an array of characters
    ) -> xr.DataTree:
        """Open the whole store, or one group as a tree. The keywords are those of xarray."""
        from . import summaries
        from .ledger import Ledger
        from .view import as_tree, run_groups

        ledger = Ledger.at(filename_or_obj)
        stored, masks = ledger.schema.variables + ledger.schema.constants, mask_and_scale
        if not isinstance(masks, Mapping):
            masks = {variable.name: masks for variable in stored}
        unmasked = [variable for variable in stored if not masks.get(variable.name, True)]
        groups = run_groups(ledger, as_stored=unmasked) | summaries.read(ledger)
        if (chosen := (group or "").strip("/")) and chosen not in groups:
            raise InputError(f"The store has no group {group!r}, only {', '.join(groups)}.")
        dropped = [drop_variables] if isinstance(drop_variables, str) else [*(drop_variables or ())]
        for name, dataset in groups.items():
            if decode_times or decode_timedelta:
                times = {"decode_times": decode_times, "decode_timedelta": decode_timedelta}
                dataset = xr.decode_cf(
                    dataset, mask_and_scale=False, use_cftime=use_cftime, **times
                )
            dataset = dataset.drop_vars(dropped, errors="ignore")
            groups[name] = dataset if decode_coords else dataset.reset_coords()
        tree = as_tree(ledger, groups)
        tree = xr.DataTree(tree.children[chosen].to_dataset()) if chosen else tree
        for variable in (v for node in tree.subtree for v in node.variables.values()):
            if type(variable) is xr.Variable:
                variable.__class__ = _DistinctVariable
        return tree


class _DistinctVariable(xr.Variable):
    """A variable whose Dask array has a name of its own, since Dask takes equal names for equals.

    xarray's names tell neither the groups of `open_groups` apart, nor two states of one store.
    """

    __slots__ = ()

    def chunk(self, *arguments: Any, **options: Any) -> Any:
        if name := (given := options.get("from_array_kwargs") or {}).get("name"):
            options["from_array_kwargs"] = given | {"name": f"{name}-{uuid.uuid4().hex}"}
        return self.to_base_variable().chunk(*arguments, **options)
