"""Against a stand-in for S3 that fails as Amazon's API reference says that S3 can.

CopyObject and CompleteMultipartUpload send their status before they have finished, so a 200 can
hold an error or break off. A listing's 200 can hold invalid XML. Pauses take no real time here.
"""

import asyncio
import os
import signal
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import epochal
from epochal.pipeline.store.files import bucket, connection, files_at
from epochal.workflows.regenerate import lease

from .test_s3 import sign_in

pytestmark = pytest.mark.slow

HANG_UP, CUT_SHORT = (None, b""), (200, None)


def error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode()


def xml(root, **fields):
    inside = "".join(f"<{name}>{text}</{name}>" for name, text in fields.items())
    return 200, f"<{root}>{inside}</{root}>".encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # for "Expect: 100-continue"

    def respond(self):
        url, s3 = urlsplit(self.path), self.server
        key, query = unquote(url.path).removeprefix("/lab/"), parse_qs(url.query, True)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kinds = {"GET": "list" if "list-type" in query else "get", "DELETE": "delete"}
        kinds |= {"POST": "begin" if "uploads" in query else "complete", "HEAD": "head"}
        kind = kinds.get(self.command, "copy" if "x-amz-copy-source" in self.headers else "put")
        s3.requests.append(kind)
        self.extra, self.close_connection = {"ETag": '"1"', "Connection": "close"}, True
        status, text = s3.failure(kind) or self.carry_out(kind, key, query, body)
        if kind == "complete" and s3.loses_completion:
            s3.loses_completion, text = False, b""
        if status:
            self.send_response(status)
            for name, value in self.extra.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(100 if text is None else len(text)))
            self.end_headers()
            self.wfile.write(text or b"")

    do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = respond

    def carry_out(self, kind, key, query, body):
        objects, uploads, metadata = self.server.objects, self.server.uploads, self.server.metadata
        if "uploadId" in query and key not in uploads:
            return error(404, "NoSuchUpload")
        if kind in ("put", "begin") and "uploadId" not in query:
            metadata[key] = {n: v for n, v in self.headers.items() if n.startswith("x-amz-meta")}
        match kind:
            case "list":
                keys = (k for k in list(objects) if k.startswith(query["prefix"][0]))
                entries = "".join(f"<Contents><Key>{k}</Key></Contents>" for k in keys)
                return 200, f"<R><IsTruncated>false</IsTruncated>{entries}</R>".encode()
            case "get":
                return (200, objects[key]) if key in objects else error(404, "NoSuchKey")
            case "copy":
                objects[key] = objects[unquote(self.headers["x-amz-copy-source"]).split("lab/")[1]]
                return xml("CopyObjectResult", ETag='"1"')
            case "begin":
                uploads[key] = {}
                return xml("InitiateMultipartUploadResult", UploadId="u")
            case "complete":
                objects[key] = b"".join(uploads.pop(key).values())
                return xml("CompleteMultipartUploadResult", ETag='"1"')
            case "put" if "uploadId" in query:
                uploads[key][query["partNumber"][0]] = body
            case "put":
                objects[key] = body
            case "head":
                self.extra |= metadata[key]
            case "delete":
                objects.pop(key, None)
        return 200, b""

    def log_message(self, *_):
        pass


@pytest.fixture
def clock(monkeypatch):
    """The seconds that the client has paused for."""
    clock = SimpleNamespace(now=0)

    async def sleep(seconds):
        clock.now += seconds
        await asyncio.sleep(0)

    monkeypatch.setattr(connection, "sleep", sleep)
    monkeypatch.setattr(connection, "monotonic", lambda: clock.now)
    monkeypatch.setattr(connection, "_LONGEST_PAUSE", 30)
    return clock


@pytest.fixture
def s3(clock, monkeypatch):
    """The server. ``s3.failure(kind)`` gives the status and the body of a failure, or None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as s3:
        s3.objects, s3.uploads, s3.metadata, s3.requests = {}, {}, {}, []
        s3.failure, s3.loses_completion, s3.handle_error = lambda _: None, False, lambda *_: None
        threading.Thread(target=s3.serve_forever, args=[0.01]).start()
        sign_in(monkeypatch, f"http://127.0.0.1:{s3.server_port}")
        bucket._connection.cache_clear()
        try:
            yield s3
        finally:
            s3.shutdown()


def once(wanted, answer):
    answers = [answer]
    return lambda kind: answers.pop() if kind == wanted and answers else None


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("put", error(500, "InternalError")),
        ("copy", error(503, "SlowDown")),
        ("delete", error(503, "ServiceUnavailable")),
        ("list", (502, b"<html>Bad gateway")),
        ("get", (429, b"")),
        ("put", error(400, "RequestTimeout")),
        ("get", HANG_UP),
        ("get", CUT_SHORT),
    ],
)
def test_a_failure_that_lasts_over_a_minute_is_outlasted(s3, clock, kind, answer):
    s3.failure = lambda asked: answer if asked == kind and clock.now < 70 else None
    (files := files_at("s3://lab/s")).write_staged({"chunk": b"1"})
    assert files.read_all(files.keys()) == {"chunk": b"1"} and clock.now >= 70


WITHOUT_RESULT = [
    (200, b""),
    (200, b'<?xml version="1.0" encoding="UTF-8"?>\n   '),
    (200, b"<CopyObjectResult/>"),
    error(200, "InternalError"),
]


@pytest.mark.parametrize("answer", WITHOUT_RESULT)
@pytest.mark.parametrize("kind", ["copy", "list"])
def test_a_200_without_a_result_is_no_success(s3, kind, answer):
    s3.failure = once(kind, answer)
    (files := files_at("s3://lab/s")).write_staged({"chunk": b"1"})
    assert files.keys() == ["chunk"] and s3.requests.count(kind) == 2


@pytest.fixture
def large_file(tmp_path, monkeypatch):
    """A file that is sent in parts."""
    put_file = connection.S3FileSystem._put_file

    def in_small_parts(*arguments, **options):
        return put_file(*arguments, chunksize=4, **options)

    monkeypatch.setattr(connection.S3FileSystem, "_put_file", in_small_parts)
    (tmp_path / "export").write_bytes(b"many more rows")
    return str(tmp_path / "export")


@pytest.mark.parametrize("answer", WITHOUT_RESULT)
@pytest.mark.parametrize("kind", ["begin", "complete"])
def test_nor_is_it_for_an_upload_in_parts(s3, large_file, kind, answer):
    s3.failure = once(kind, answer)
    assert files_at("s3://lab/s").upload("e.csv", large_file, replace=True)
    assert s3.objects == {"s/e.csv": b"many more rows"} and s3.requests.count("put") == 4


@pytest.mark.parametrize("replace", [False, True])
def test_an_upload_that_was_completed_without_an_answer_counts(s3, large_file, replace):
    s3.loses_completion = True
    assert files_at("s3://lab/s").upload("e.csv", large_file, replace=replace)
    assert s3.objects == {"s/e.csv": b"many more rows"}


@pytest.mark.parametrize(
    ("answer", "code"), [(error(503, "SlowDown"), "SlowDown"), ((200, b""), "IncompleteAnswer")]
)
def test_a_lasting_failure_ends_the_command(s3, clock, answer, code):
    s3.failure = lambda kind: answer if kind == "copy" else None
    with pytest.raises(epochal.EpochalError, match=rf"Cannot write to s3://lab/s \({code}"):
        files_at("s3://lab/s").write_staged({"chunk": b"1"})
    assert 60 < clock.now < 150 and not s3.objects


@pytest.mark.parametrize("code", ["SignatureDoesNotMatch", "AccessDenied", "ExpiredToken"])
def test_a_refusal_is_not_repeated(s3, code):
    s3.failure = lambda _: error(403, code)
    with pytest.raises(epochal.EpochalError, match=code):
        files_at("s3://lab/s").read("a")
    assert s3.requests == ["get"]


def test_the_user_s_own_limit_of_attempts_holds(s3, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    s3.failure = lambda _: error(503, "SlowDown")
    with pytest.raises(epochal.EpochalError, match="SlowDown"):
        files_at("s3://lab/s").read("a")
    assert s3.requests == ["get"] * 2


def test_an_address_that_never_answered_is_given_up_in_seconds(clock, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        sign_in(monkeypatch, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(epochal.EpochalError, match="does not answer"):
            files_at("s3://lab/s").read("a")
    assert 0 < clock.now < 10


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_waits_for_no_retries(s3, clock, monkeypatch, request):
    """The clock stands still, so a write, its clean-up or a lease's renewal would never end."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr(connection, "monotonic", lambda: 0)
    monkeypatch.setattr(bucket, "_SECONDS_AFTER_INTERRUPT", 0.1)
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.01)

    def fail(kind):
        if len(s3.requests) >= 10:
            with suppress(IndexError):
                signal.pthread_kill(threading.main_thread().ident, signals.pop())
        return error(500, "InternalError")

    files, signals = files_at("s3://lab/s"), [signal.SIGINT]
    with pytest.raises(KeyboardInterrupt), lease.held(files, wait=False, say=print):
        s3.requests, s3.failure = [], fail
        files.write_staged({"chunk": b"1"})
    assert "delete" in s3.requests
