"""Grows scikit-learn's trees, to the last bit, in compiled code.

Numba's cache notices a change only in ``kernel.py``. Touch that file after editing one that it imports.
"""
