"""Keep a store that a sweep can no longer extend, and bring it back when one can again.

So a seed that is mistyped and then corrected costs no run. A folder is renamed in one step. An
object store has to copy and then delete, so a note records how far that is, and the next command
carries on from there.
"""

import itertools
import json
import re
import uuid
from collections.abc import Callable

from ..errors import EpochalError, InputError
from ..pipeline.planning.admission import MismatchError, check_sweep, prepare_request
from ..pipeline.simulation.same_code import check_stored_runs
from ..pipeline.store.arrays import digest, json_bytes
from ..pipeline.store.files import Files, Folder, files_at
from ..pipeline.store.ledger import Ledger
from ..pipeline.store.request import FOLDER
from ..pipeline.sweeps.sweep import Sweep

_NOTE = ".moving.json"
_FILES_AT_ONCE = 16


def make_room(parent: Files, store: str, sweep: Sweep, say: Callable[[str], None]) -> None:
    """Leave at a store's name one that the sweep can extend, or none. Say what was moved."""

    def files(name: str) -> Files:
        return files_at(f"{parent.location}/{name}")

    stem, present = f"{store.removesuffix('.zarr')}.kept-", sorted(parent.names())
    if store in present:
        try:
            check_stored_runs(check_sweep(files(store), sweep), sweep)
            return
        except MismatchError:
            identity = Ledger.read(files(store)).requests[0].identity
        # The order within a setting can matter, and that of the settings cannot.
        mark = digest(json.dumps(sorted(identity.items())).encode())[:8]
        names = (f"{stem}{mark}{f'-{n}' if n > 1 else ''}.zarr" for n in itertools.count(1))
        name = next(name for name in names if name not in present)
        if sweep.question() is None:  # a sweep that cannot run must not displace the store
            prepare_request(files(name), sweep)
        move(parent, store, name)
        say(f"The sweep cannot extend the old store, which is kept as {name}.")
    for name in present:
        if re.fullmatch(rf"{re.escape(stem)}[0-9a-f]{{8}}(-\d+)?\.zarr", name):
            try:
                check_stored_runs(check_sweep(files(name), sweep), sweep)
            except EpochalError:
                continue
            move(parent, name, store)
            say(f"The sweep fits {name} again, which is now {store}.")
            return


def move(parent: Files, source: str, target: str) -> None:
    """Give a store another name in the same folder."""
    if isinstance(parent, Folder):
        parent.rename(source, target)
    else:
        note = {"source": source, "target": target, "copied": False, "move": uuid.uuid4().hex}
        parent.write({_NOTE: json_bytes(note)})
        finish_move(parent)


def finish_move(parent: Files) -> None:
    """Carry out the noted move, if any. Nothing is deleted until all of it has been copied."""
    if (content := parent.read(_NOTE)) is None:
        return
    try:
        note = json.loads(content)
        source, target, copied = note["source"], note["target"], note["copied"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{parent.location}/{_NOTE} is not epochal's. Move it away.") from None
    # The ledger arrives last and leaves first, so that half a store never passes for a whole one.
    keys = parent.keys(source)
    ledger = [key for key in keys if key.startswith(f"{source}/{FOLDER}/")]
    rest = sorted(set(keys) - set(ledger))
    batches = [
        part[first : first + _FILES_AT_ONCE]
        for part in (rest, ledger)
        for first in range(0, len(part), _FILES_AT_ONCE)
    ]

    def check() -> None:
        """Stop if another command has finished this move, and may be using the name again."""
        if parent.read(_NOTE) != content:
            raise EpochalError(f"Another command has taken over {parent.location}.")

    # The marker is named after this note, so one that is written late cannot affect a later move.
    # Release 0.2.0 set "copied" in the note itself.
    is_copied = f"{_NOTE}.{digest(content)}.copied"
    if not copied and parent.read(is_copied) is None:
        for batch in batches:
            found = parent.read_all(batch).items()
            check()
            parent.write({target + k.removeprefix(source): c for k, c in found if c is not None})
        parent.write({is_copied: b""})
    for batch in (*reversed(batches), [_NOTE]):
        check()
        parent.delete(batch)
    parent.delete([is_copied])
