"""What a store holds of each run, and how the runs are cut into tiles and chunks.

A *tile* is a range of points by a range of replicates. It owns whole chunks of every per-run
array, so one task writes it without touching any other's files.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

from ..model import Dimension, Model, Variable
from ..model.variables import GENERATIONS, LAST_GENERATION
from .arrays import KEY_ENCODINGS, Array

TileIndex = tuple[int, int]

POINT = Dimension("point", "grid point, in the order of addition")
REPLICATE = Dimension("replicate", "replicate number")
GENERATION = Dimension("generation", "generation", "generations")

LABELS = "labels of a dimension"
"""The key in `Layout.chunks` for the coordinates and constants along a model's dimensions."""


def recorded_by(model: Model) -> tuple[Variable, ...]:
    """Return the per-run variables of a new store."""
    return GENERATIONS, LAST_GENERATION, *model.run_variables()


def definition(variable: Variable) -> tuple[object, ...]:
    """Return what two variables share if they hold the same values, however they are described."""
    return variable.path, variable.dims, variable.dtype, variable.version


@dataclass(frozen=True)
class Schema:
    """All that a reader needs to know of the model that made a store."""

    axes: tuple[str, ...]
    """The dimensions of the grid."""
    parameters: Mapping[str, Mapping[str, str]]
    """The attributes of each axis and derived parameter."""
    variables: tuple[Variable, ...]
    constants: tuple[Variable, ...]
    dimensions: tuple[Dimension, ...]

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """Return the schema that `to_json` described."""
        variables, constants = (
            tuple(Variable(**v | {"dims": tuple(v["dims"])}) for v in fields[kind])
            for kind in ("variables", "constants")
        )
        dimensions = tuple(
            Dimension(**d | {"labels": d["labels"] and tuple(d["labels"])})
            for d in fields["dimensions"]
        )
        return cls(tuple(fields["axes"]), fields["parameters"], variables, constants, dimensions)

    def to_json(self) -> dict[str, Any]:
        """Return the schema as plain values."""
        return asdict(self)

    def has(self, *variables: Variable) -> bool:
        """Return whether the store holds all these variables or constants, as they are defined."""
        return {*map(definition, variables)} <= {*map(definition, self.variables + self.constants)}

    def suits(self, model: Model) -> bool:
        """Return whether the model makes all that is stored. It may record further variables."""
        made = {*map(definition, recorded_by(model) + model.constant_variables())}
        is_made = {*map(definition, self.variables + self.constants)} <= made
        return is_made and self.has(*model.constant_variables())

    def applied_to(self, model: Model) -> Model:
        """Return the model without the analyses whose input the store lacks.

        A store that does not suit the model is replayed, and so lacks nothing.
        """
        lacking = {v.name for v in model.run_variables() if not self.has(v) and self.suits(model)}
        return model.model_copy(update={"not_stored": frozenset(lacking)})


@dataclass(frozen=True)
class Layout:
    """What every run of a store has in common."""

    variables: tuple[Variable, ...]
    seed: int
    record_every: int
    chunks: Mapping[str, int]
    """The length of a chunk along each dimension."""
    editions: Mapping[str, int]
    """For "traces" and for "others", which of `KEY_ENCODINGS` their chunks have, in rotation."""

    @cached_property
    def groups(self) -> tuple[str, ...]:
        """Return the names of the per-run groups."""
        return tuple(dict.fromkeys(variable.group for variable in self.variables))

    @property
    def tile_shape(self) -> tuple[int, int]:
        """Return how many points and replicates a tile has."""
        return self.chunks["point"], self.chunks["replicate"]

    def array(self, variable: Variable, sizes: Mapping[str, int] | None = None) -> Array:
        """Return a variable's array, with these sizes or else those of one chunk."""
        dims = ("point", "replicate", *variable.dims)
        return Array(
            variable.path,
            dims,
            tuple((sizes or self.chunks)[dim] for dim in dims),
            tuple(self.chunks[dim] for dim in dims),
            variable.dtype,
            variable.attrs,
            masked=variable.missing == -1,
            key_encoding=self.editions["traces" if variable.is_trace else "others"]
            % len(KEY_ENCODINGS),
        )
