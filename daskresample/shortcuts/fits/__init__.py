"""Quick fits: a model's own algorithm, run on work that the fits of a call share.

A solver works on many draws at once, which pays over hundreds of fits. A quick fit pays from the first.
It leaves the very estimator that the library's ``fit`` would, so anything may be done with that afterwards.
"""
