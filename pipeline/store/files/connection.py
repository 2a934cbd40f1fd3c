"""A connection to S3 that outlasts a server's passing failures, and accepts only whole answers.

The libraries' own retries are turned off. They count tries and not seconds, differ from release to
release, and take an empty answer for success.
"""

import os
import random
from asyncio import sleep
from itertools import count
from time import monotonic
from typing import Any

from aiohttp import ClientError
from botocore import exceptions, parsers  # type: ignore[import-untyped]
from s3fs import S3FileSystem

_RETRY_SECONDS = 90
_SECONDS_TO_REACH = 3  # a server that has not answered yet is likelier mistyped than restarting
_LONGEST_PAUSE = 5
_PASSING_STATUSES = (408, 409, 429, 500, 502, 503, 504)
_PASSING_CODES = ("RequestTimeout", "SlowDown", "Throttling", "XAmzContentSHA256Mismatch")
# botocore gives the status 500 to any error that comes in the body of a 200.
_LASTING_CODES = ("AccessDenied", "NoSuchKey", "NoSuchUpload", "PreconditionFailed")
_RESULTS = {
    "copy_object": "CopyObjectResult",
    "create_multipart_upload": "UploadId",
    "complete_multipart_upload": "ETag",
    "list_objects_v2": "IsTruncated",
}
"""What an answer must hold, for the requests whose status is sent before their outcome is known."""


class IncompleteAnswerError(OSError):
    """The server has answered 200, but without a result."""


_PASSING_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    parsers.ResponseParserError,
    ClientError,
    TimeoutError,
    IncompleteAnswerError,
)


def _response(error: BaseException) -> tuple[str | None, int | None]:
    response = getattr(error.__cause__, "response", None) or {}
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return response.get("Error", {}).get("Code"), status


def _may_pass(error: Exception) -> bool:
    code, status = _response(error)
    if isinstance(error, _PASSING_ERRORS):
        return True
    return code in _PASSING_CODES or (status in _PASSING_STATUSES and code not in _LASTING_CODES)


class Connection(S3FileSystem):  # type: ignore[misc]
    """Repeats each request, the parts of an upload too. An object's ``Body`` comes as bytes."""

    at_once = 16
    """The most requests that one call has under way."""
    retries = 1
    cachable = False

    def __init__(self, **configured: Any) -> None:
        """Take the options of the user's fsspec configuration, which fsspec passes in."""
        config = {
            "retries": {"mode": "standard", "total_max_attempts": 1},
            "max_pool_connections": 4 * self.at_once,
            # Ceph and others reject the optional checksums, and every chunk has its own.
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        }
        own = {"use_listings_cache": False, "max_concurrency": 1, "config_kwargs": config}
        super().__init__(**configured | own)
        self._is_reachable = False

    @staticmethod
    def error_code(error: BaseException) -> str:
        """Return the server's word for what went wrong, or else the library's."""
        code, status = _response(error)
        return str(code or status or type(error).__name__)

    async def _call_s3(self, method: str, *arguments: Any, **options: Any) -> Any:
        most_attempts, start = os.environ.get("AWS_MAX_ATTEMPTS", "").strip(), monotonic()
        for attempt in count(1):
            try:
                return await self._attempt(method, *arguments, **options)
            except Exception as error:
                has_answered = _response(error)[1] is not None
                self._is_reachable |= has_answered
                if not _may_pass(error) or str(attempt) == most_attempts:
                    raise
                seconds = _RETRY_SECONDS if self._is_reachable else _SECONDS_TO_REACH
                if monotonic() - start > seconds:
                    self._is_reachable = has_answered  # so the clean-up does not wait again
                    raise
            await sleep(random.uniform(0.5, 1) * min(0.05 * 2**attempt, _LONGEST_PAUSE))

    async def _attempt(self, method: str, *arguments: Any, **options: Any) -> Any:
        answer = await super()._call_s3(method, *arguments, **options)
        self._is_reachable = True
        if method in _RESULTS and answer.get(_RESULTS[method]) in (None, {}):
            raise IncompleteAnswerError
        if (body := answer.get("Body")) is not None:
            try:
                answer["Body"] = await body.read()
            finally:
                body.close()
        return answer
