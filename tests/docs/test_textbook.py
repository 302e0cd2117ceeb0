"""docs/textbook.md prints what it says, and its figures are the book's."""

import re
import runpy

import pytest

pytestmark = pytest.mark.slow

NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def outputs(page):
    return "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL))


def test_page_is_what_its_code_makes(pytestconfig, tmp_path):
    docs = pytestconfig.rootpath / "docs"
    page = (docs / "textbook.md").read_text(encoding="utf-8")
    fresh = outputs(runpy.run_path(str(docs / "redraw_textbook.py"))["redraw"](page, tmp_path))

    stale = "run python docs/redraw_textbook.py, and read the page's text against its new figures"
    assert NUMBER.sub("", fresh).split() == NUMBER.sub("", outputs(page)).split(), stale
    found, written = ([float(number) for number in NUMBER.findall(text)] for text in (fresh, outputs(page)))
    assert found == pytest.approx(written, rel=0.01, abs=0.002), stale

    # R's LOOCV errors for degrees 1 to 5, and ISLR's confusion matrix.
    assert "[24.232, 19.248, 19.335, 19.424, 19.033," in fresh
    assert re.search(r"No +9644 +23\nYes +252 +81\n", fresh)

    shown = set(re.findall(r"\]\(images/(.*?)\)", page))
    assert shown == {path.name for path in tmp_path.iterdir()}
    assert all((docs / "images" / name).is_file() for name in shown)
