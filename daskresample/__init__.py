"""Cross-validation, LOOCV, the bootstrap and permutation tests as Dask graphs.

``__init__.pyi`` lists the public names. Each loads on first use, so that the command line's help and
small scripts import only what they need.
"""

from contextlib import ExitStack as _ExitStack

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_extension = _ExitStack()


def load_ipython_extension(shell: object) -> None:
    """``%load_ext daskresample`` is ``accelerate()``, until ``%unload_ext daskresample``."""
    _extension.enter_context(__getattr__("accelerate")())


def unload_ipython_extension(shell: object) -> None:
    """Give scikit-learn its own names back."""
    _extension.close()
