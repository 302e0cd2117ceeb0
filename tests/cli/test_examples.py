"""The commands in the manual run, and print what it shows."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("line", "shown"), re.findall(r"^\$ daskresample (.*)\n([^$`]*)", PAGE, re.MULTILINE))
@pytest.mark.slow
def test_example(cli, default, line, shown):
    default.to_csv("Default.csv", index=False)
    result = cli(line)
    assert result.exit_code == 0, result.stderr
    assert " ".join(result.stdout.split()).startswith(" ".join(shown.split()))
