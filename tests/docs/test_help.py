"""Every public name has whole help, real types, examples that run, and a place in the manual's API page."""

import doctest
import re
import runpy
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

DOCS = Path(__file__).parents[2] / "docs"
check = SimpleNamespace(**runpy.run_path(str(DOCS / "help_check.py")))
OBJECTS = check.public_objects()


@pytest.mark.parametrize("name", OBJECTS)
def test_the_help_and_the_types_are_whole(name):
    assert check.gaps(name, OBJECTS[name]) == []


@pytest.mark.parametrize("name", [name for name, value in OBJECTS.items() if ">>>" in (value.__doc__ or "")])
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(OBJECTS[name].__doc__, {"__name__": "__main__"}, name, None, 0)
    report = []
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert attempted and not failed, "".join(report)


def test_the_api_page_lists_just_the_public_names():
    listed = re.findall(r"^::: (\S+)", (DOCS / "api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(check.public_names())


def test_each_kind_of_gap_is_found():
    def procedure(model: Any | None, rows: list[Any], seed, **options: int) -> Any:
        """Do nothing.

        Args:
            model: A model.
            rows:
            folds: No longer taken.
            **options: Further keywords.

        Raises:
            seed: An entry of another section.
        """

    assert check.gaps("daskresample.procedure", procedure) == [
        "no entry for the parameter rows",
        "no entry for the parameter seed",
        "an entry for folds, which is no parameter",
        "no Returns section",
        "no Examples section",
        "a bare Any for model",
        "no type for seed",
        "a bare Any for what it returns",
    ]
