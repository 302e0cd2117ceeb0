"""Cross-validation, LOOCV, the bootstrap and permutation tests as Dask graphs.

``__init__.pyi`` lists the public names. Each loads on first use, so that the command line's help and
small scripts import only what they need.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
