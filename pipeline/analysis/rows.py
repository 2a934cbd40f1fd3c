"""The finished runs of one row of tiles, which is what one task summarises."""

from dataclasses import dataclass

from ..model import Constants, Model, Point
from ..store.arrays import digest
from ..store.layout import Schema
from ..store.ledger import Ledger
from ..store.tiles import Tile


@dataclass(frozen=True)
class Row:
    """Some points with their tiles, small enough to send to any worker."""

    model: Model
    record_every: int
    first_point: int
    """The number of its first point in the store."""
    points: list[Point]
    constants: list[Constants]
    tiles: list[Tile]
    outdated: Schema | None
    """The store's schema, if the model records other variables today."""

    @classmethod
    def of(cls, ledger: Ledger, model: Model, number: int) -> "Row":
        """Return a row of a store, with its tiles."""
        rows, tiles = ledger.points_of(number), list(ledger.tiles([number]))
        points, constants = ledger.points[rows], ledger.constants[rows]
        outdated = None if ledger.schema.suits(model) else ledger.schema
        return cls(
            model, ledger.layout.record_every, rows.start, points, constants, tiles, outdated
        )

    @property
    def fingerprint(self) -> str:
        """Return a digest of the row's place and of its finished runs."""
        lengths = b"".join(tile.finished.tobytes() for tile in self.tiles)
        return digest(
            repr((self.first_point, len(self.points), [tile.index for tile in self.tiles])).encode()
            + lengths
        )
