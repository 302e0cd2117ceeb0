"""Grows scikit-learn's trees, to the last bit, in compiled code."""
