"""Run the code of textbook.md, to redraw its plots in images/ and rewrite the output under each block."""

import contextlib
import io
import re
from pathlib import Path

import matplotlib.pyplot as plt

PAGE = Path(__file__).resolve().with_name("textbook.md")
BLOCK = re.compile(r"```python\n(.*?)```\n(?:\n```text\n.*?```\n)?", re.DOTALL)


def redraw(page: str, images: Path) -> str:
    """The page with fresh outputs. Its plots go into ``images``."""
    namespace = {"__name__": "__main__"}

    def run(block: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block[1], namespace)
        plt.close("all")
        output = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return f"```python\n{block[1]}```\n" + (f"\n```text\n{output}```\n" if output else "")

    with contextlib.chdir(images):
        return BLOCK.sub(run, page)


if __name__ == "__main__":
    plt.switch_backend("agg")
    PAGE.write_text(redraw(PAGE.read_text(encoding="utf-8"), PAGE.with_name("images")), encoding="utf-8")
