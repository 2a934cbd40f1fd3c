"""The files of a store in S3, or in a server that speaks its protocol.

Credentials and the server's address are found by each process in the usual places. They are
never held here, so they cannot travel with a task or appear in a message.
"""

import asyncio
import os
import re
import sys
import time
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from concurrent.futures import wait
from functools import cache, cached_property, partial
from typing import Any, TypeVar

from ....errors import EpochalError, InputError
from ...cancellation import check_cancelled
from .base import Files

Result = TypeVar("Result")

_SECONDS_AFTER_INTERRUPT = 2.0
_WRITER = "epochal-writer"
_CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
_SERVER = "Check the network, and AWS_ENDPOINT_URL."
_ADVICE = {
    "NoSuchBucket": "The bucket does not exist. Create it, or check its name and AWS_ENDPOINT_URL.",
    "AccessDenied": "These credentials lack the permission.",
    "InvalidAccessKeyId": f"The server does not know the access key. {_CREDENTIALS}",
    "SignatureDoesNotMatch": f"The secret key is wrong. {_CREDENTIALS}",
    "ExpiredToken": "The credentials have expired. Renew them.",
    "NoCredentialsError": f"There are no credentials. {_CREDENTIALS}",
    "PartialCredentialsError": f"Half of the credentials are missing. {_CREDENTIALS}",
    "ProfileNotFound": "AWS_PROFILE names a profile that does not exist.",
    "EndpointConnectionError": f"The server does not answer. {_SERVER}",
    "ConnectTimeoutError": f"The server does not answer. {_SERVER}",
    "HTTPClientError": _SERVER,
}


def _checked(url: str) -> tuple[str, str]:
    """Return the bucket and the path in it. No message repeats the URL: it may hold a secret."""
    scheme, separator, rest = url.partition("://")
    bucket, _, path = rest.partition("/")
    if scheme.lower() != "s3" or not separator:
        kind = f"{scheme}://" if separator and scheme.isalnum() else "This kind of address"
        raise InputError(f"{kind} is not supported. Give a folder, or s3://BUCKET/NAME as text.")
    if re.search("[:@]", bucket) or "?" in rest:
        raise InputError(f"An s3:// URL cannot hold credentials, a port or options. {_CREDENTIALS}")
    parts = [part for part in path.split("/") if part]
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII) or not parts or {".", ".."} & set(parts):
        raise InputError("An s3:// URL needs a bucket and a name in it: s3://BUCKET/NAME.zarr.")
    return bucket, "/".join(parts)


@cache
def _connection(settings: object) -> Any:
    """Return the connection that all threads share, or a new one if ``settings`` has changed."""
    try:
        import s3fs  # noqa: F401
    except ImportError:
        raise InputError("An s3:// store needs the extra: pip install 'epochal[s3]'.") from None
    from .connection import Connection

    return Connection()


class Bucket(Files):
    """The objects below one ``s3://`` URL."""

    def __init__(self, url: str) -> None:
        self._bucket, path = _checked(url)
        self._prefix, self.location = f"{path}/", f"s3://{self._bucket}/{path}"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_s3"}

    def split(self) -> tuple[Files, str]:
        """Return the folder above, which may be the whole bucket, and the name in it."""
        parent = Bucket(self.location)
        parent.location, _, name = self.location.rpartition("/")
        parent._prefix = self._prefix.removesuffix(f"{name}/")
        return parent, name

    @cached_property
    def _s3(self) -> Any:
        settings = {(name, os.environ[name]) for name in os.environ if name.startswith("AWS_")}
        return _connection((os.getpid(), frozenset(settings)))

    def _wait(self, verb: str, call: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        loop, handled, start = self._s3.loop, sys.exception(), time.monotonic()
        future = asyncio.run_coroutine_threadsafe(call(), loop)
        try:
            while not wait([future], timeout=0.2).done:
                check_cancelled()  # a server that hangs must not hold up Ctrl-C
                is_late = time.monotonic() - start > _SECONDS_AFTER_INTERRUPT
                if is_late and handled and not isinstance(handled, Exception):  # nor its clean-up
                    raise handled
        finally:
            future.cancel()
        if (error := future.exception()) is None:
            return future.result()
        # Without the error's own text, which can quote the access key or the endpoint's password.
        code = self._s3.error_code(error)
        raise EpochalError(
            f"Cannot {verb} {self.location} ({code}). {_ADVICE.get(code, '')}".strip()
        )

    def _each(
        self, verb: str, call: Callable[[str], Awaitable[Result]], keys: Iterable[str]
    ) -> dict[str, Result]:
        keys = list(keys)
        results: dict[str, Result] = {}
        remaining = iter(keys)

        async def call_remaining() -> None:
            for key in remaining:
                results[key] = await call(key)

        async def together() -> None:
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in keys[: self._s3.at_once]:
                        group.create_task(call_remaining())
            except ExceptionGroup as failures:
                first = failures.exceptions[0]
                raise first from first.__cause__

        self._wait(verb, together)
        return {key: results[key] for key in keys}

    def _path(self, key: str) -> str:
        return f"{self._bucket}/{self._prefix}{key}"

    async def _read(self, key: str, size: int | None = None) -> bytes | None:
        part = {} if size is None else {"Range": f"bytes=0-{size - 1}"}
        try:
            return bytes((await self._call("get_object", key, **part))["Body"])
        except FileNotFoundError as error:
            if self._s3.error_code(error) != "NoSuchKey":  # a missing bucket, or a proxy's page
                raise
            return None

    def read(self, key: str, size: int | None = None) -> bytes | None:
        """Return an object's content, or just its first ``size`` bytes."""
        return self._wait("read", partial(self._read, key, size))

    def read_all(self, keys: Iterable[str]) -> dict[str, bytes | None]:
        """Return the content of several objects, which are fetched side by side."""
        return self._each("read", self._read, keys)

    def write(self, files: Mapping[str, bytes]) -> None:
        """Add or replace objects, side by side."""
        self._each("write to", lambda key: self._call("put_object", key, Body=files[key]), files)

    def place(self, staged: Mapping[str, str]) -> list[str]:
        """Have the server copy temporary objects. Return the keys for which that one was gone."""

        async def is_gone(key: str) -> bool:
            source = {"Bucket": self._bucket, "Key": self._prefix + staged[key]}
            try:
                await self._call("copy_object", key, CopySource=source)
            except OSError:
                # Servers differ in how they say that the source is missing.
                if await self._read(staged[key]) is not None:
                    raise
                return True
            return False

        return [key for key, gone in self._each("write to", is_gone, staged).items() if gone]

    def _call(self, method: str, key: str, **options: Any) -> Any:
        return self._s3._call_s3(method, Bucket=self._bucket, Key=self._prefix + key, **options)

    def _put(self, key: str, put: Callable[..., Awaitable[None]], mode: str) -> bool:
        """Put an object, and return False if the mode is "create" and another writer came first.

        A server can store it and still answer with an error, so that the next try is refused.
        """
        writer = {_WRITER: uuid.uuid4().hex}

        async def attempt(key: str) -> bool:
            try:
                await put(mode=mode, Metadata=writer)
            except OSError as error:
                if self._s3.error_code(error) not in ("PreconditionFailed", "NoSuchUpload"):
                    raise
                stored = (await self._call("head_object", key))["Metadata"]
                is_ours = writer.items() <= {(name.lower(), stored[name]) for name in stored}
                if not is_ours and mode != "create":
                    raise
                return is_ours
            return True

        return self._each("write to", attempt, [key])[key]

    def create(self, key: str, content: bytes, staging: str | None = None) -> bool:
        """Write an object unless it exists, with a conditional request."""
        return self._put(key, partial(self._s3._pipe_file, self._path(key), content), "create")

    def upload(self, key: str, path: str, *, replace: bool) -> bool:
        """Send a local file of any size. Return False if the key exists and is to stay."""
        put = partial(self._s3._put_file, path, self._path(key))
        return self._put(key, put, "overwrite" if replace else "create")

    def delete(self, keys: Iterable[str]) -> None:
        """Delete objects one by one, since s3fs passes over the failures in a bulk request."""
        self._each("delete from", partial(self._call, "delete_object"), keys)

    def _list(self, folder: str, delimiter: str, start: str = "") -> list[str]:
        """List page by page, since s3fs's own listings take some failures for an empty folder."""
        prefix = f"{self._prefix}{folder}/" if folder else self._prefix

        async def pages() -> list[str]:
            found: list[str] = []
            query = {"Bucket": self._bucket, "Prefix": prefix + start, "Delimiter": delimiter}
            while True:
                page = await self._s3._call_s3("list_objects_v2", **query)
                found += (entry["Key"] for entry in page.get("Contents", ()))
                found += (entry["Prefix"][:-1] for entry in page.get("CommonPrefixes", ()))
                if not page["IsTruncated"]:
                    return found
                query["ContinuationToken"] = page["NextContinuationToken"]

        # Web consoles mark a folder with an empty object that ends in "/".
        keys = self._wait("list", pages)
        return [key.removeprefix(self._prefix) for key in keys if not key.endswith("/")]

    def names(self, folder: str = "", prefix: str = "") -> list[str]:
        """List the objects and folders directly in a folder."""
        return [key.rpartition("/")[2] for key in self._list(folder, "/", prefix)]

    def keys(self, folder: str = "") -> list[str]:
        """List every object in a folder or below it."""
        return self._list(folder, "")
