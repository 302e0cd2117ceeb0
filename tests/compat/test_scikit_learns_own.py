"""scikit-learn's own tests of the names that the accelerator serves, as shipped in its wheel."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

MODULES = [
    *(f"model_selection.tests.test_{name}" for name in ("search", "successive_halving", "validation")),
    *(f"feature_selection.tests.test_{name}" for name in ("rfe", "sequential")),
]
# The tests that pass without the accelerator and fail with it.
DIFFERENT = {
    "test_base_estimator_inputs": "It counts calls of set_params, which is called once a candidate and not once a fit.",
}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_they_pass_under_the_accelerator(tmp_path):
    def run(*options):
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-rf",
            *options,
            "--pyargs",
            *(f"sklearn.{name}" for name in MODULES),
        ]
        path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
        environment = {**os.environ, "PYTHONPATH": path, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
        return re.findall(r"^FAILED \S*::(\w+)", printed, re.MULTILINE), printed

    failed, printed = run("-p", "accelerated")
    unexplained = set(failed) - DIFFERENT.keys()
    assert not unexplained or unexplained <= set(run("-k", " or ".join(unexplained))[0]), printed[-5000:]
    passed = int(re.search(r"(\d+) passed", printed)[1])
    assert passed > 400
    assert passed / (passed + len(failed)) >= 0.98
