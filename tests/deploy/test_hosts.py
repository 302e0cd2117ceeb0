"""The plain-hosts recipe, with a real scheduler and worker on loopback."""

import json
import shutil
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from distributed import Client, Security

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")]

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


@pytest.fixture(scope="module")
def make(deploy):
    return deploy / "hosts/make-certificates"


@pytest.fixture(scope="module")
def with_tls(deploy):
    return deploy / "hosts/with-tls"


@pytest.fixture(scope="module")
def certs(make, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls") / "my certs"
    run(make, folder).check_returncode()
    return folder


@pytest.fixture(scope="module")
def address(with_tls, certs, tmp_path_factory):
    with ExitStack() as stack:

        def start(role, *arguments):
            command = [with_tls, certs / role, *DASK, role, *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path_factory.mktemp(role)))
            stack.callback(process.terminate)
            return process

        announced = tmp_path_factory.mktemp("address") / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", announced)
        while not (announced.exists() and announced.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(announced.read_text())["address"]
        start("worker", address, "--nthreads", "1", "--nworkers", "1")
        yield address


class Presenting(Security):
    """Trusts the cluster's authority, so only the scheduler can be the one that refuses."""

    def __init__(self, authority, identity):
        super().__init__()
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.check_hostname = False
        self.context.load_verify_locations(authority)
        if identity:
            self.context.load_cert_chain(identity / "cert.pem", identity / "key.pem")

    def get_connection_args(self, role):
        return {"ssl_context": self.context}


def connect(address, certs, identity):
    return Client(address, security=Presenting(certs / "client/ca.pem", identity), timeout=3, set_as_default=False)


def test_job_gives_scikit_learns_answer(deploy, with_tls, certs, address, job_answer):
    done = run(with_tls, certs / "client", sys.executable, deploy / "job.py", address)
    assert done.returncode == 0, done.stderr
    assert address.startswith("tls://127.0.0.1:")
    assert job_answer in done.stdout
    assert "(cluster)" in done.stdout


def test_a_detached_job_is_fetched_by_another_process(deploy, with_tls, certs, address, job_answer):
    client = with_tls, certs / "client", sys.executable
    run(*client, deploy / "job.py", address, "--detach", "trial").check_returncode()
    assert job_answer in run(*client, "-m", "daskresample", "jobs", "--scheduler", address, "trial").stdout


def test_client_with_the_certificate_is_admitted_and_workers_speak_tls(certs, address):
    with connect(address, certs, certs / "client") as client:
        client.wait_for_workers(1)
        assert [worker[:6] for worker in client.nthreads()] == ["tls://"]


def test_client_without_a_certificate_is_refused(certs, address):
    with pytest.raises(OSError):
        connect(address, certs, None)


def test_client_of_another_authority_is_refused(make, certs, address, tmp_path):
    run(make, tmp_path / "other").check_returncode()
    with pytest.raises(OSError):
        connect(address, certs, tmp_path / "other/client")


def test_unencrypted_client_is_refused(address):
    with pytest.raises(OSError):
        Client(address.replace("tls://", "tcp://"), timeout=2, set_as_default=False)


def test_keys_are_private_and_the_authoritys_is_gone(certs):
    keys = [path for path in certs.rglob("*.*") if "PRIVATE KEY" in path.read_text()]
    assert sorted(key.parent.name for key in keys) == ["client", "scheduler", "worker"]
    assert all(key.stat().st_mode & 0o077 == 0 for key in keys)


def test_certificates_are_never_overwritten(make, certs):
    before = (certs / "client/key.pem").read_text()
    done = run(make, certs)
    assert (done.returncode, (certs / "client/key.pem").read_text()) == (2, before)
    assert "must be new" in done.stderr


@pytest.mark.parametrize("days", ["0", "-1", "year"])
def test_days_must_be_a_count(make, tmp_path, days):
    assert "DAYS must be" in run(make, tmp_path / "new", days).stderr
    assert not (tmp_path / "new").exists()


def test_command_never_runs_without_its_certificate(with_tls, certs):
    done = run(with_tls, certs, "echo", "ran")
    assert (done.returncode, done.stdout) == (2, "")
    assert "certs/client" in done.stderr
