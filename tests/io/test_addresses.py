"""Files on servers. Each server is the test's own, and listens on loopback."""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest
import uproot
from helpers import command, free, gaussian

import zemach

X = np.random.default_rng(0).normal(0.3, 1, 40_000)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class InParts(Quiet):
    """Sends the range of bytes that is asked for, as the servers of experiments do."""

    sent = 0

    def do_GET(self):
        asked, path = (
            re.findall(r"\d+", self.headers["Range"] or ""),
            Path(self.translate_path(self.path)),
        )
        if not asked or not path.is_file():
            return super().do_GET()
        whole = path.read_bytes()
        start, part = int(asked[0]), whole[int(asked[0]) : int(asked[1]) + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        self.wfile.write(part)
        InParts.sent += len(part)


@contextmanager
def serving(handler=InParts, context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=Path.cwd())) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' * bool(context)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def save(name, x=X):
    frame = pd.DataFrame({"x": x} | {f"unused{i}": np.sin(x + i) for i in range(9)})
    if name.endswith(".root"):
        with uproot.recreate(name) as file:
            file.mktree("t", {column: frame[column].to_numpy() for column in frame})
    else:
        (frame.to_parquet if name.endswith("parquet") else frame[["x"]].to_csv)(name)


def analysis(file):
    return {
        "zemach": 1,
        "samples": {"data": {"file": file}},
        "models": {"peak": gaussian(free(0), 1, "x")},
        "fits": {"f": {"data": "data", "model": "peak"}},
    }


def mean(file):
    return zemach.run(analysis(file), report=False, workers=1)["f.peak.mean"].value


@pytest.mark.parametrize("name", ["a.root", "a.parquet", "a.csv.gz"])
def test_a_file_on_a_server_is_read_and_is_read_again_when_it_has_changed(name):
    with serving() as server:
        save(name)
        InParts.sent = 0
        assert mean(f"{server}/{name}") == pytest.approx(X.mean(), abs=1e-5)
        assert name == "a.csv.gz" or InParts.sent < Path(name).stat().st_size / 2
        save(name, X + 1)
        assert mean(f"{server}/{name}") == pytest.approx(X.mean() + 1, abs=1e-5)


@pytest.mark.parametrize("name", ["a.root", "a.parquet"])
def test_a_server_that_cannot_send_parts_gives_no_wrong_number(name):
    save(name)
    with serving(Quiet) as server, pytest.raises(zemach.InputError, match="can send parts"):
        mean(f"{server}/{name}")


def test_an_address_that_cannot_be_read_is_named_without_its_token():
    with serving() as server:
        with pytest.raises(zemach.InputError, match=f"cannot read {server}/a.root: 404") as caught:
            mean(f"{server}/a.root?token=secret")
        assert "secret" not in str(caught.value)
    with pytest.raises(zemach.InputError, match="starts with root:// or https://"):
        mean("gopher://127.0.0.1/a.root")


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is needed to make a certificate")
def test_https_works_for_a_report_and_for_inspect_but_only_with_a_trusted_certificate(monkeypatch):
    options = "-x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=test"
    extension = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", "req", *options.split(), *extension], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate", "key")
    save("a.root")
    with serving(context=context) as server:
        assert "certificate" in command("inspect", f"{server}/a.root").stderr
        monkeypatch.setenv("SSL_CERT_FILE", "certificate")
        assert "a.root:t: 40,000 events" in command("inspect", f"{server}/a.root").stdout
        Path("a.yaml").write_text(json.dumps(analysis(f"{server}/a.root")))
        assert command("run", "a.yaml").returncode == 0
    assert zemach.load("results")["f.peak.mean"].value == pytest.approx(X.mean(), abs=1e-5)


#: XRootD listens on every interface, so it runs in a network of its own that has only loopback.
WITH_XROOTD = """
ip link set lo up
xrootd -R nobody -p 1094 -a "$1/admin" -l "$1/log" "$1" & server=$!
trap 'kill $server' EXIT
for _ in $(seq 100); do grep -qs 'initialization completed' "$1"/log* && break; sleep 0.1; done
"$2" -m zemach run a.yaml --no-report && "$2" -m zemach inspect "root://127.0.0.1/$1/a0.root"
"""


def test_files_on_an_xrootd_server_are_found_by_a_glob_and_read():
    pytest.importorskip("fsspec_xrootd", reason="the extra 'remote' is not installed")
    if not all(map(shutil.which, ("xrootd", "unshare", "ip"))) or os.system("unshare -n true"):
        pytest.skip("this needs an XRootD server, and the right to make a network namespace")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        for index, name in enumerate(("a0.root", "a1.root", "a2.parquet")):
            save(f"{folder}/{name}", X[index::3])
        Path("a.yaml").write_text(json.dumps(analysis(f"root://127.0.0.1/{folder}/a[0-9].*")))
        arguments = ["unshare", "-n", "sh", "-c", WITH_XROOTD, "", folder, sys.executable]
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert "13,334 events" in done.stdout, done.stderr
    assert zemach.load("results")["f.peak.mean"].value == pytest.approx(X.mean(), abs=1e-5)
