import socket

import dask
import pytest
from distributed import LocalCluster, Security

LINE = "cv Auto.csv --target mpg --features horsepower --degree 2 --cv loo --scheduler"


@pytest.mark.slow
def test_tls_is_set_up_by_dasks_configuration(cli, tmp_path):
    security = Security.temporary()
    (tmp_path / "cert.pem").write_text(security.tls_client_cert)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    files = {"ca-file": "cert.pem", "client.cert": "cert.pem", "client.key": "key.pem"}
    settings = {f"distributed.comm.tls.{name}": str(tmp_path / file) for name, file in files.items()}
    loopback = {"host": "127.0.0.1", "protocol": "tls://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, security=security, **loopback) as cluster:
        assert "DASK_DISTRIBUTED__COMM__TLS" in cli.refusal(LINE, cluster.scheduler_address)
        with dask.config.set(settings):
            result = cli.json(LINE, cluster.scheduler_address)
    assert result["estimate"] == pytest.approx(19.248213)
    assert result["run"]["backend"] == "cluster"


def test_a_scheduler_that_does_not_answer(cli):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        assert "must be reachable" in cli.refusal(LINE, f"tcp://127.0.0.1:{closed.getsockname()[1]}", status=1)
