"""Find damage in a store, without changing it."""

from dataclasses import replace
from itertools import islice

from ..cancellation import check_cancelled
from ..execution.executors import Threads
from ..store import summaries
from ..store.arrays import METADATA
from ..store.files import Location
from ..store.ledger import Ledger
from ..store.metadata import ZarrMetadata
from ..store.tiles import Tile

_TILES_PER_TASK = 16


def _damaged(tiles: list[Tile]) -> list[str]:
    check_cancelled()
    return [key for tile in tiles for key in replace(tile).damaged()]  # a copy frees what it read


def verify(store: Location, *, threads: int | None = None) -> list[str]:
    """Return the files of a store that are missing, corrupt or not the ones that it recorded.

    Every chunk of every finished run is read and held against its record, as are the summaries
    and the metadata. Work that is merely unfinished is no damage. Paths are within the store.
    """
    ledger = Ledger.at(store)
    tiles, listing = ledger.tiles(), summaries.listed(ledger)
    jobs = iter(lambda: list(islice(tiles, _TILES_PER_TASK)), [])
    found = [key for keys in Threads(threads).map(_damaged, jobs) for key in keys]
    # A command brings the metadata up to date before it runs anything for the newest sweep.
    current = len(ledger.requests) - 1
    if listing.nodes or any(current in requests for requests in ledger.done.values()):
        metadata = ZarrMetadata(ledger)
        found += metadata.damaged() + summaries.damaged(ledger, listing)
        if not metadata.is_root(ledger.files.read(METADATA), listing.root(metadata)):
            found.append(METADATA)
    if found and (ledger.has_changed() or summaries.listed(ledger) != listing):
        return [
            key for key in verify(store, threads=threads) if key in found
        ]  # a running sweep moved meanwhile
    return sorted(set(found))
