"""Against a real S3 server: SeaweedFS, which tests/servers/s3 runs on loopback."""

import http.client
import os
import pickle
import shutil
import socket
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import epochal
from epochal.pipeline.store.files import bucket, files_at, split

SWEEP = """replicates = 20
generations = 500
grid = { N = 4, K = 4, q = [0.002, 0.02], M = 50 }
"""
STORE = "s3://lab/runs/s.zarr"


def sign_in(patch, endpoint, key="writer", attempts=None):
    """With nothing of the user's own, and nowhere else to look."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
            patch.delenv(name)
    settings = {
        "ENDPOINT_URL": endpoint,
        "ACCESS_KEY_ID": key,
        "SECRET_ACCESS_KEY": f"{key}-secret",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    } | ({"MAX_ATTEMPTS": str(attempts)} if attempts else {})
    for name, value in settings.items():
        patch.setenv(f"AWS_{name}", value)


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    """A port of ours on which nothing listens."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        sign_in(monkeypatch, endpoint, attempts=1)
        yield endpoint


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs `weed` (SeaweedFS) on the PATH; .ci/install-servers installs it")
    from s3fs import S3FileSystem

    folder = tmp_path_factory.mktemp("s3")
    command = [sys.executable, Path(__file__).parents[1] / "servers/s3", folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        endpoint, deadline = process.stdout.readline().strip(), time.monotonic() + 90
        with pytest.MonkeyPatch.context() as patch:
            sign_in(patch, endpoint, attempts=1)
            s3 = S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
            while True:
                try:
                    s3.makedirs("lab", exist_ok=True)
                    for _ in range(3):  # after the first, writes stall while it adds volumes
                        s3.pipe("lab/ready", b"yes")
                        time.sleep(0.5)
                    break
                except Exception:
                    assert time.monotonic() < deadline, (folder / "weed.log").read_text()[-2000:]
                    time.sleep(0.3)
        yield endpoint


@pytest.fixture
def s3(server, no_server, monkeypatch):
    sign_in(monkeypatch, server)
    return server


def objects(url):
    files = files_at(url)
    return files.read_all(files.keys())


@pytest.fixture(scope="module")
def local(server, tmp_path_factory):
    """A folder with the sweep and its store, of which the bucket holds a copy."""
    folder = tmp_path_factory.mktemp("local")
    (folder / "s.toml").write_text(SWEEP)
    epochal.run(folder / "s.toml", folder / "s.zarr")
    with pytest.MonkeyPatch.context() as patch:
        sign_in(patch, server)
        files_at(STORE).write(objects(folder / "s.zarr"))
    return folder


def test_files(s3):
    files, other = files_at("s3://lab/files"), files_at("s3://lab/files/")
    files_at("s3://lab/files-too").write({"neighbour": b""})
    assert (files.names(), files.keys("a"), files.read("a/empty")) == ([], [], None)
    written = {"a/empty": b"", "a/b/ü *[1]+%": b"\0\xff", "top": b"1"}
    other.write(written)
    assert files.read_all([*written, "absent"]) == written | {"absent": None}
    assert (sorted(files.names()), sorted(files.names("a"))) == (["a", "top"], ["b", "empty"])
    other.delete(["top", "absent"])
    assert sorted(files.keys()) == sorted(files.keys("a")) == ["a/b/ü *[1]+%", "a/empty"]
    assert pickle.loads(pickled := pickle.dumps(files)).read("a/empty") == b""
    assert b"writer" not in pickled and b"127.0.0.1" not in pickled
    parent, name = split("s3://lab/ready")
    assert (parent.location, parent.read(name)) == ("s3://lab", b"yes")


def test_a_listing_goes_beyond_one_page(s3):
    files, names = files_at("s3://lab/many"), [f"{n:04}" for n in range(1010)]
    files.write(dict.fromkeys(names, b""))
    assert sorted(files.names()) == names


def test_one_of_several_creators_wins(s3):
    files = files_at("s3://lab/race")
    with ThreadPoolExecutor(8) as pool:
        for key in "abc":
            won = list(pool.map(files.create, key * 8, [bytes([n]) for n in range(8)]))
            assert sum(won) == 1 and files.read(key) == bytes([won.index(True)])


def test_every_command(s3, local, cli, contents, tmp_path):
    store, said = "s3://lab/s.zarr", []

    def succeeds(*arguments):
        done = cli(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        said.append(done.stdout + done.stderr)
        return done.stdout

    run = ["run", local / "s.toml", "-o", store]
    assert "40 to do" in succeeds(*run, "--dry-run")
    succeeds(*run, "--shard", "0/2")
    assert "Report: s3://lab/s.html" in succeeds(*run, "--workers", 1)
    assert objects(store) == contents(local / "s.zarr")
    assert files_at("s3://lab/x").split()[0].read("s.html") == (local / "s.html").read_bytes()
    assert "40 of 40 runs are finished" in succeeds("status", store)
    assert "No damage" in succeeds("verify", store)
    assert "matches the store" in succeeds("replay", store, "q=0.02")
    succeeds("report", store, "-o", "s3://lab/pages/again.html")
    page = objects("s3://lab/pages")["again.html"]
    assert not any(tmp_path.iterdir())
    for content in (*objects(store).values(), page, *map(str.encode, said)):
        assert b"writer" not in content and b"127.0.0.1" not in content


def test_export(s3, local, cli, tmp_path):
    for store, output in ((local / "s.zarr", "e.csv"), (STORE, "s3://lab/tables/e.csv")):
        done = cli("export", store, "-o", output, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert objects("s3://lab/tables") == objects(tmp_path)


def test_regenerate(s3, local, cli, contents, tmp_path):
    shutil.copy(local / "s.toml", tmp_path)
    for options in ([], ["--check", "--sample=2"]):
        done = cli("regenerate", ".", "-o", "s3://lab/site", *options, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
    site = objects("s3://lab/site")
    assert {"index.html", "s.html"} < set(site) and list(contents(tmp_path)) == ["s.toml"]
    assert objects("s3://lab/site/s.zarr") == contents(local / "s.zarr")
    assert not any(b"writer" in content for content in site.values())


def test_python_and_plain_xarray_read_it_with_read_rights(s3, local, monkeypatch):
    sign_in(monkeypatch, s3, "reader")
    assert epochal.open(STORE).compute().identical(epochal.open(local / "s.zarr").compute())
    # In a process of its own, since Zarr never closes its connection.
    plain = """import sys, xarray
there, here = (xarray.open_zarr(store, group="traces") for store in sys.argv[1:])
assert there.identical(here)"""
    subprocess.run([sys.executable, "-c", plain, STORE, local / "s.zarr"], check=True)
    with pytest.raises(epochal.EpochalError, match=r"Cannot write to .*lack the permission"):
        epochal.run(local / "s.toml", "s3://lab/forbidden.zarr")
    with pytest.raises(epochal.EpochalError, match="Cannot delete from"):
        files_at(STORE).delete(["zarr.json"])


def test_a_deleted_object_is_damage_and_is_repaired(s3, local):
    store, whole = "s3://lab/damaged.zarr", objects(local / "s.zarr")
    key = min(key for key in whole if key.startswith("traces/mean_fitness/c"))
    files_at(store).write({k: content for k, content in whole.items() if k != key})
    assert epochal.verify(store) == [key]
    epochal.run(local / "s.toml", store, report=False)
    assert objects(store) == whole


@pytest.mark.parametrize(
    ("settings", "url", "message"),
    [
        ({"SECRET_ACCESS_KEY": "mistyped"}, STORE, "secret key is wrong"),
        ({"ACCESS_KEY_ID": "mistyped"}, STORE, "does not know the access key"),
        ({"ACCESS_KEY_ID": "lister", "SECRET_ACCESS_KEY": "lister-secret"}, STORE, "permission"),
        ({"ACCESS_KEY_ID": "", "SECRET_ACCESS_KEY": ""}, STORE, "no credentials"),
        ({}, "s3://absent/s.zarr", "bucket does not exist"),
    ],
)
def test_no_access_is_an_error_and_not_an_empty_store(
    s3, local, monkeypatch, settings, url, message
):
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    for attempt in (lambda: epochal.open(url), lambda: epochal.run(local / "s.toml", url)):
        with pytest.raises(epochal.EpochalError, match=message) as caught:
            attempt()
        assert "mistyped" not in "".join(traceback.format_exception(caught.value))


def test_a_dead_server_is_one_message_without_the_password(no_server, cli, monkeypatch):
    with pytest.raises(epochal.EpochalError, match="server does not answer"):
        epochal.open(STORE)
    monkeypatch.setenv("AWS_ENDPOINT_URL", no_server.replace("//", "//ada:hunter2@"))
    done = cli("status", STORE)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "AWS_ENDPOINT_URL" in done.stderr and "hunter2" not in done.stderr


@contextmanager
def failing_proxy(endpoint, part, status):
    """Passes reads on to the server, but fails those whose address contains ``part``."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            code, body = status, b"<html>Out of order</html>"
            if part not in self.path:
                with closing(http.client.HTTPConnection(endpoint.split("//")[1])) as server:
                    server.request("GET", self.path, headers=dict(self.headers))
                    answer = server.getresponse()
                    code, body = answer.status, answer.read()
            self.send_response(code)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Proxy(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *_):
            pass  # after a failure, the client hangs up on its other requests

    with Proxy(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


@pytest.mark.parametrize("status", [403, 404, 500])
@pytest.mark.parametrize("part", ["epochs/duration/c", "_ledger%2Fdone"])
def test_one_failed_read_fails_the_whole(s3, local, monkeypatch, part, status):
    """Never "not run", damage to repair, or a mean over fewer runs."""
    with failing_proxy(s3, part, status) as proxy:
        sign_in(monkeypatch, proxy, attempts=1)
        for attempt in (
            lambda: epochal.open(STORE)["epochs/duration"].mean().compute(),
            lambda: epochal.analyse(STORE),
            lambda: epochal.verify(STORE),
            lambda: epochal.run(local / "s.toml", STORE, report=False),
        ):
            with pytest.raises(epochal.EpochalError, match=rf"Cannot (read|list) .*\({status}\)"):
                attempt()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://ada:hunter2@lab/s.zarr", "cannot hold credentials"),
        ("s3://ada:hunter2/x@lab/s.zarr", "cannot hold credentials"),
        ("s3://lab/s.zarr?secret=hunter2", "cannot hold credentials"),
        ("s3://lab", "needs a bucket and a name"),
        ("s3://lab/a/../s.zarr", "needs a bucket and a name"),
        ("gs://ada:hunter2@lab/s.zarr", "gs:// is not supported"),
        (Path("s3://lab/s.zarr"), "s3://BUCKET/NAME as text"),
    ],
)
def test_other_urls_are_refused_without_being_repeated(url, message):
    for use in (files_at, split):
        with pytest.raises(epochal.InputError, match=message) as caught:
            use(url)
        assert "hunter2" not in str(caught.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    bucket._connection.cache_clear()
    with pytest.raises(epochal.InputError, match=r"epochal\[s3\]"):
        epochal.open(STORE)


def test_commands_take_turns(s3, stage):
    stage("s3://lab/turns").shuffle(range(1))


@pytest.mark.long
def test_a_pause_at_every_request(s3, stage):
    scenario = stage("s3://lab/pauses")
    scenario.overtake_at(range(scenario.operations()))


@contextmanager
def misleading_proxy(endpoint, statuses):
    """Answers the first uploads with these statuses. It stores those that it answers with 500."""
    headers = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_PUT(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers.extend(name.lower() for name in self.headers)
            code, text, sent = statuses.pop(0) if statuses else None, b"", []
            if code != 409:
                with closing(http.client.HTTPConnection(endpoint.split("//")[1])) as server:
                    server.request(self.command, self.path, body, dict(self.headers))
                    answer = server.getresponse()
                    if code is None:
                        code, text, sent = answer.status, answer.read(), answer.getheaders()
            self.send_response(code)
            for name, value in sent:
                if name.lower().startswith(("etag", "x-amz-meta")):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        do_HEAD = do_PUT

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}", headers
        finally:
            proxy.shutdown()


@pytest.mark.parametrize("status", [409, 500])
def test_a_write_that_the_server_first_denies_counts_once(s3, monkeypatch, tmp_path, status):
    (path := tmp_path / "export").write_bytes(b"rows")
    statuses, url = [], f"s3://lab/denied-{status}"
    with misleading_proxy(s3, statuses) as (proxy, headers):
        sign_in(monkeypatch, proxy)
        files = files_at(url)
        for write in (
            lambda: files.create("lease", b"mine"),
            lambda: files.upload("new", str(path), replace=False),
            lambda: files.upload("replaced", str(path), replace=True),
            lambda: files.write({"chunk": b"1"}) is None,
        ):
            statuses.append(status)
            assert write() and not statuses
        assert not files.create("lease", b"mine")
        assert not files.upload("new", str(path), replace=False)
    assert not [name for name in headers if "checksum" in name or name == "x-amz-trailer"]
    sign_in(monkeypatch, s3)
    assert objects(url) == {"lease": b"mine", "new": b"rows", "replaced": b"rows", "chunk": b"1"}
