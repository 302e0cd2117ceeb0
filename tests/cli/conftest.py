import inspect
import json

import pytest
from click.testing import CliRunner

from daskresample.cli import main

# Before Click 8.2, the runner keeps stderr apart only on request.
STDERR_APART = {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}


class Cli:
    """Runs commands in this process, in a temporary folder."""

    def __call__(self, line, *more):
        arguments = [*line.split(), *map(str, more)]
        placed = {"--workers", "--scheduler"} & set(arguments)
        return CliRunner(**STDERR_APART).invoke(
            main, [*arguments, *([] if placed else ["--workers", "1"])], catch_exceptions=False
        )

    def json(self, line, *more):
        result = self(line, *more, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def refusal(self, line, *more, status=2):
        result = self(line, *more)
        assert (result.exit_code, result.stdout) == (status, ""), result.output
        assert "Traceback" not in result.stderr
        return result.stderr


@pytest.fixture
def cli(tmp_path, monkeypatch, auto):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    auto.to_csv("Auto.csv", index=False)
    return Cli()
