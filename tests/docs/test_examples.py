"""Every ``python`` block of the manual runs, page by page. The textbook page has a stricter test of its own."""

import re
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8") and page.name != "textbook.md"
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks, namespace = BLOCK.findall(page.read_text("utf-8")), {"__name__": "__main__"}
    assert blocks
    with warnings.catch_warnings():
        warnings.simplefilter("default")  # Some examples show a warning.
        for number, block in enumerate(blocks, 1):
            exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
