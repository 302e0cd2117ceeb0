import pytest

LINE = "cv Auto.csv --target mpg --features horsepower --degree 2 --cv loo"


@pytest.mark.slow
def test_a_detached_command_is_listed_fetched_and_forgotten(cli, client, tmp_path):
    where = "--scheduler", client.scheduler.address
    assert cli.json(LINE, *where, "--detach", "my job")["name"] == "my job"
    assert "in use" in cli.refusal(LINE, *where, "--detach", "my job")
    assert cli.json("jobs", *where, "my job", "--report", "job.html")["estimate"] == pytest.approx(19.248213)
    assert "<html" in (tmp_path / "job.html").read_text()
    assert [(job["name"], job["status"], job["progress"]) for job in cli.json("jobs", *where)] == [
        ("my job", "finished", [392, 392])
    ]
    cli("jobs", *where, "my job", "--cancel", "--forget")
    assert "It has none" in cli.refusal("jobs", *where, "my job")


def test_detaching_needs_a_scheduler(cli):
    assert "no --scheduler" in cli.refusal(LINE, "--detach", "one")
