"""Models that show where and how they ran, or that misbehave on one fold.

Under leave-one-out on ``rows(n)``, the row missing from the training set is the draw's number.
"""

import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import cloudpickle
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

cloudpickle.register_pickle_by_value(sys.modules[__name__])


def rows(n):
    return np.arange(float(n))[:, None], np.sin(np.arange(n))


def expected(n):
    """The leave-one-out predictions of a ``Probe``."""
    y = rows(n)[1]
    return (y.sum() - y) / (n - 1)


class Probe(RegressorMixin, BaseEstimator):
    """Predicts the mean. On the draws in ``at`` it raises, warns or kills its process, as ``does`` says."""

    def __init__(self, seconds=0.0, does=None, at=(), log=None):
        self.seconds = seconds
        self.does = does
        self.at = at
        self.log = log

    def fit(self, X, y):
        self.draw_ = int(len(X) * (len(X) + 1) / 2 - X[:, 0].sum())
        self.pid_ = os.getpid()
        if self.log:
            Path(self.log, f"{self.draw_}-{self.pid_}").touch()
        if self.draw_ in self.at:
            if self.does == "die":
                os._exit(9)
            if self.does == "exit":
                sys.exit(3)
            if self.does == "raise":
                raise ArithmeticError(f"fold {self.draw_} is cursed")
            warnings.warn(f"fold {self.draw_} is odd", FutureWarning, stacklevel=1)
        time.sleep(self.seconds)
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def start_script(folder, body):
    """Run code as a script with no ``__main__`` guard, whose temporary files go to ``folder/tmp``."""
    (folder / "tmp").mkdir(exist_ok=True)
    path = folder / "script.py"
    path.write_text(f"import daskresample as dr\nfrom probes import *\n{body}\n")
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), str(Path(__file__).parents[2])]),
        "TMPDIR": str(folder / "tmp"),
    }
    return subprocess.Popen(
        [sys.executable, path],
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A test runner in the background would pass on its indifference to Ctrl-C.
        preexec_fn=(lambda: signal.signal(signal.SIGINT, signal.default_int_handler)) if os.name == "posix" else None,
    )
