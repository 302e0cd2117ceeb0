"""``daskresample run``: a script as Python would run it, with scikit-learn's model selection on this package."""

from __future__ import annotations

import os
import runpy
import secrets
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

from daskresample.cli.session import engine_of
from daskresample.compat.accelerator import accelerate
from daskresample.compat.report import Report, table


def set_up(options: SimpleNamespace) -> None:
    """Check the options, and turn the accelerator on."""
    if not options.module and not os.path.isfile(options.script):
        raise ValueError(f"SCRIPT must be a Python file. Got {options.script!r}. For a module, write -m MODULE.")
    if options.checkpoint is not None:
        options.checkpoint = options.checkpoint.resolve()  # The script may change its folder.
    engine = engine_of(options)
    if options.checkpoint is not None:
        _repeat_random_choices(options.checkpoint)
    accelerate(engine)


def _repeat_random_choices(folder: Path) -> None:
    """A script without seeds can resume only if it makes the same splits and candidates again."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (file := folder / "numpy-seed").exists() or not file.stat().st_size:
        file.write_bytes(secrets.token_bytes(16))
    np.random.set_bit_generator(np.random.MT19937(int.from_bytes(file.read_bytes())))  # type: ignore[attr-defined]


def run(options: SimpleNamespace) -> None:
    """Run the script. An error that it does not catch is shown as Python shows it."""
    sys.argv, Report.lines = [options.script, *options.args], {} if options.explain else None
    sys.path[0] = os.getcwd() if options.module else os.path.dirname(os.path.realpath(options.script))
    try:
        if options.module:
            runpy.run_module(options.script, run_name="__main__", alter_sys=True)
        else:
            main = sys.modules["__main__"] = ModuleType("__main__")
            main.__file__ = file = os.path.abspath(options.script)
            exec(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True), vars(main))
    except (Exception, KeyboardInterrupt) as error:
        frames = error.__traceback__.tb_next  # type: ignore[union-attr]
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1 if isinstance(error, Exception) else 130)
    finally:
        if Report.lines is not None:
            print(table(Report.lines), file=sys.__stderr__)
