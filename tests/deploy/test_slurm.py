"""The Slurm recipe, on the real one-node Slurm that .ci/slurm starts."""

import os
import subprocess
import sys

import numpy as np
import pytest

needs_slurm = pytest.mark.skipif(
    "DASKRESAMPLE_TEST_SLURM" not in os.environ, reason="needs a Slurm of its own: run `.ci/slurm pytest tests/deploy`"
)

# Tests may run side by side, so each knows its jobs by their folder.
OWN_JOBS = """
import os, subprocess, time

def own_jobs():
    queue = subprocess.check_output(["squeue", "-h", "--states=PENDING,RUNNING", "--format=%A %Z"], text=True)
    return [line.split()[0] for line in queue.splitlines() if line.endswith(os.getcwd())]
"""

# The first job is cancelled before its workers connect, and the second in the middle of a fit.
PREEMPTED = """
import pathlib
import numpy as np
from sklearn.dummy import DummyRegressor
import daskresample as dr

cancelled = pathlib.Path("cancelled").resolve()

class Preempted(DummyRegressor):
    def fit(self, X, y):
        if 7 not in y and not cancelled.exists():
            cancelled.touch()
            subprocess.run(["scancel", os.environ["SLURM_JOB_ID"]], check=True)
            time.sleep(60)
        return super().fit(X, y)

while not own_jobs():
    time.sleep(0.05)
subprocess.run(["scancel", *own_jobs()], check=True)
y = np.arange(20.0)
result = dr.loocv(Preempted(), y[:, None], y)
print(result.estimate, result.run.backend)
"""

IDLE_AFTERWARDS = """
import runpy, sys

runpy.run_path(sys.argv.pop(), run_name="__main__")
while own_jobs():
    time.sleep(0.2)
print("no jobs while idle")
"""


@pytest.fixture
def submit(deploy, tmp_path):
    def submit(*arguments):
        command = [sys.executable, deploy / "slurm/submit.py", "--interface", "lo", "--poll", "1", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)

    return submit


@needs_slurm
class TestOnSlurm:
    def test_fixed_cluster_replaces_cancelled_jobs(self, submit, tmp_path):
        (tmp_path / "analysis.py").write_text(OWN_JOBS + PREEMPTED)
        done = submit("--jobs", "1", "--cores", "2", "analysis.py")
        assert done.returncode == 0, done.stderr
        estimate, backend = done.stdout.split()
        assert (float(estimate), backend) == (pytest.approx(np.var(np.arange(20)) * (20 / 19) ** 2), "cluster")
        assert (tmp_path / "cancelled").exists()
        assert done.stderr.count("has ended") == 2
        queue = subprocess.check_output(["squeue", "--states=PENDING,RUNNING", "--format=%Z"], text=True)
        assert str(tmp_path) not in queue

    def test_adaptive_cluster_runs_the_job_and_gives_its_nodes_back(self, submit, deploy, tmp_path, job_answer):
        (tmp_path / "analysis.py").write_text(OWN_JOBS + IDLE_AFTERWARDS)
        done = submit("--jobs", "2", "--adaptive", "analysis.py", deploy / "job.py")
        assert done.returncode == 0, done.stderr
        assert all(text in done.stdout for text in [job_answer, "(cluster)", "no jobs while idle"])
        logs = list((tmp_path / "slurm-logs").iterdir())
        assert any("tls://127.0.0.1" in log.read_text() for log in logs)
        assert not any("PRIVATE KEY" in log.read_text() for log in logs)

    def test_job_that_slurm_refuses_is_an_error_not_a_wait(self, submit, deploy):
        done = submit("--jobs", "1", "--partition", "absent", deploy / "job.py")
        assert done.returncode == 1
        assert "invalid partition" in done.stderr.lower()
        assert "Traceback" not in done.stderr


def test_missing_script_is_refused_before_any_job(submit, tmp_path):
    done = submit("--jobs", "1", "absent.py")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "Got absent.py" in done.stderr
