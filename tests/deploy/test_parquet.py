import runpy
import sys

import pandas as pd
import pytest


@pytest.mark.slow
def test_the_parquet_job_writes_a_prediction_for_every_row(deploy, client, tmp_path, monkeypatch, capsys):
    folders = [str(tmp_path / name) for name in ("orders", "predictions")]
    options = ["--example", "1", "--groups", "customer", "--scheduler", client.scheduler.address]
    monkeypatch.setattr(sys, "argv", ["job.py", *folders, *options])
    runpy.run_path(str(deploy / "parquet/job.py"), run_name="__main__")
    orders, predictions = map(pd.read_parquet, folders)
    assert predictions["y"].equals(orders["spent"])
    assert (predictions.groupby("group")["fold"].nunique() == 1).all()
    assert (predictions["y"] - predictions["prediction"]).std() == pytest.approx(5, rel=0.01)
    assert "hashed 10-fold cross-validation by group" in capsys.readouterr().out
