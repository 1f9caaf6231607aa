import hashlib
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchbox import Download, InputError
from benchbox.runner.download import download_file
from tests.workbench import Workbench


@pytest.fixture
def server(monkeypatch):
    """A local server that sends the queued (status, body) responses, and records User-Agents."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    state = SimpleNamespace(responses=[], user_agents=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *length = state.responses.pop(0)
            state.user_agents.append(self.headers["User-Agent"])
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.send_header("Content-Length", str(length[0] if length else len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=[0.01]).start()
        state.url = f"http://127.0.0.1:{http_server.server_port}/hetrec2011-lastfm-2k.zip?a=1"
        yield state
        http_server.shutdown()


def test_a_download_is_retried_verified_and_then_loads(server, cli, tmp_path):
    cli("data", "simulate", "log", "--layout", "hetrec-lastfm", "--users", 50, "--events", 2000)
    archive = Path(shutil.make_archive("served", "zip", "log"))
    file = Download(server.url, f"md5:{hashlib.md5(archive.read_bytes()).hexdigest()}")
    server.responses += [(429, b""), (200, archive.read_bytes())]
    assert "hetrec-lastfm  missing" in cli("data", "list")[1]
    for _ in range(2):
        download_file(file, Path("data/hetrec-lastfm"))
    assert [agent.partition("/")[0] for agent in server.user_agents] == ["benchbox"] * 2
    (saved,) = Path("data/hetrec-lastfm").iterdir()
    assert os.stat(saved).st_mode == archive.stat().st_mode
    assert "hetrec-lastfm  present" in cli("data", "list")[1]
    bench = Workbench("hetrec-lastfm", data_dir=tmp_path / "data", protocol={"split": "random"})
    assert len(bench.split.read_ids("users")) > 40


@pytest.mark.parametrize(
    ("response", "checksum", "message"),
    [
        ((404, b""), None, "404"),
        ((200, b"PK"), f"md5:{'0' * 32}", "has the checksum"),
        ((200, b"\n<!DOCTYPE html><p>Sign in"), None, "is an HTML page"),
        ((200, b"PK", 99), None, "IncompleteRead"),
    ],
)
def test_nothing_is_kept_of_a_failed_download(response, checksum, message, server):
    server.responses.append(response)
    with pytest.raises(InputError, match=message):
        download_file(Download(server.url, checksum), Path("data"))
    assert not list(Path("data").iterdir())


def test_fetch_says_where_to_ask_for_what_is_not_public(cli):
    status, _, err = cli("data", "fetch", "30music")
    assert status == 2
    assert "recsys.deib.polimi.it" in err


def test_describe_prints_the_statistics_and_marks_the_cut(cli):
    status, out, _ = cli("data", "describe", "table3", "--figure", "plays.png")
    assert status == 0
    assert "600,000 rows read" in out
    assert out.count("← cut") == 1
    assert Path("plays.png").read_bytes().startswith(b"\x89PNG")
