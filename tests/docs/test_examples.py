"""Every ``python`` block of the manual runs, page by page. The textbook page has a stricter test of its own.

A ``text`` block right after a ``python`` block is what that block prints. In it, ``...`` stands for any text, such as
a time, and runs of white space count as one space.
"""

import doctest
import re
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n*```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8") and page.name != "textbook.md"
]


def matches(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, flags)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_a_pages_examples_run_and_print_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples, namespace = EXAMPLE.findall(page.read_text("utf-8")), {"__name__": "__main__"}
    assert examples
    with warnings.catch_warnings():
        warnings.simplefilter("default")  # Some examples show a warning.
        for number, (code, shown) in enumerate(examples, 1):
            name = f"{page.name}, block {number}"
            exec(compile(code, name, "exec"), namespace)
            printed = capsys.readouterr().out
            assert not shown or matches(shown, printed), f"{name} printed:\n{printed}\nThe page shows:\n{shown}"
