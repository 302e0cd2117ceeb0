"""scikit-learn's cross-validation functions, with its signatures, errors and numbers, on this engine."""

from daskresample.compat.predictions import cross_val_predict
from daskresample.compat.scores import cross_val_score, cross_validate

__all__ = ["cross_val_predict", "cross_val_score", "cross_validate"]
