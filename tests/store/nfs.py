"""A stand-in for NFS over a local folder, after "Data and metadata coherence" in nfs(5).

Each client keeps what it has looked up in a folder, found or not, until it sees that the folder
has changed. It sees that only when it opens the folder (close-to-open): no attribute expires
within a test. A name that has been given to another file still leads to the old one meanwhile.
The server decides whatever changes a folder.
"""

import errno
import io
import os
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from epochal.pipeline.store.files import folder


class Nfs:
    """Puts `Folder` on NFS below ``root``. Each thread is a client, unless `on` names one.

    With ``repeats``, the server carries out each link, rename and removal twice, and gives the
    second answer, as it does when the first is lost.
    """

    def __init__(self, root, patch, *, repeats=False):
        self.root, self.repeats, self.named = root, repeats, None
        self.changes, self.places = Counter(), {root.stat().st_ino: root}
        # By client and folder. A lookup gives a file's content, a folder's inode, or None.
        self.lookups, self.seen = defaultdict(dict), {}
        self.os, self.builtin_open = folder.os, getattr(folder, "open", open)
        calls = {name: self._opening(name) for name in ("listdir", "scandir", "open")}
        calls |= {name: self._changing(name) for name in ("link", "rename", "replace", "unlink")}
        calls |= {"mkdir": self._changing("mkdir"), "makedirs": self.makedirs}
        path = SimpleNamespace(**vars(os.path) | {"isdir": self.isdir})
        patch.setattr(folder, "os", SimpleNamespace(**vars(self.os) | calls | {"path": path}))
        patch.setattr(folder, "open", self.open, raising=False)

    @contextmanager
    def on(self, client):
        before, self.named = self.named, client
        try:
            yield
        finally:
            self.named = before

    def _key(self, inode):
        return self.named or threading.current_thread(), inode

    def _find(self, path):
        if (path := Path(path)) == self.root or not path.is_relative_to(self.root):
            self.places[inode := path.stat().st_ino] = path
            return inode
        if not isinstance(parent := self._find(path.parent), int):
            return None
        self.seen.setdefault(key := self._key(parent), self.changes[parent])
        if path.name not in self.lookups[key]:
            real, found = self.places[parent] / path.name, None
            if real.is_dir():
                self.places[found := real.stat().st_ino] = real
            elif real.exists():
                found = real.read_bytes()
            self.lookups[key][path.name] = found
        return self.lookups[key][path.name]

    def _existing(self, path):
        if (found := self._find(path)) is None:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        return found

    def _on_server(self, path):
        return self.places[self._existing(Path(path).parent)] / Path(path).name

    def _changed(self, real):
        self.changes[parent := real.parent.stat().st_ino] += 1
        self.lookups[self._key(parent)].pop(real.name, None)

    def _opening(self, name):
        def call(path, *arguments):
            if not isinstance(found := self._existing(path), int):
                return getattr(self.os, name)(self._on_server(path), *arguments)
            result = getattr(self.os, name)(self.places[found], *arguments)
            if self.seen.get(key := self._key(found)) != self.changes[found]:
                self.lookups[key], self.seen[key] = {}, self.changes[found]
            return result

        return call

    def _changing(self, name):
        def call(*paths):
            if name != "mkdir":
                self._existing(paths[0])
            real = [self._on_server(path) for path in paths]
            getattr(self.os, name)(*real)
            for path in real:
                self._changed(path)
            if real[1:] and real[1].is_dir():
                for moved in (real[1], *real[1].rglob("*/")):
                    self.places[moved.stat().st_ino] = moved
            if self.repeats:
                getattr(os, name)(*real)

        return call

    def isdir(self, path):
        return isinstance(self._find(path), int)

    def makedirs(self, path, exist_ok):
        if not self.isdir(parent := os.path.dirname(path)):
            self.makedirs(parent, exist_ok)
        try:
            folder.os.mkdir(path)
        except FileExistsError:
            if not (exist_ok and self.isdir(path)):
                raise

    def open(self, path, mode, **options):
        if mode == "wb":
            file = self.builtin_open(real := self._on_server(path), mode)
            self._changed(real)
            return file
        self.builtin_open(os.devnull).close()  # where the fixture `stage` pauses a command
        if isinstance(content := self._existing(path), int):
            raise IsADirectoryError(path)
        return io.BytesIO(content)
