"""Confidence intervals, and the tests that agree with them. Nothing here fits a model.

Every interval is built in three steps:

1. The evidence is what a run left behind: held-out predictions (``evidence``) or replicates (``resampled``).
2. A standard error with its degrees of freedom follows from it (``spread``, ``standard_errors``, ``expansion``,
   ``overlap``).
3. A shape turns those into two ends at any level (``shapes``, ``rates``, ``replicates``, ``wild``).

The modules whose names start with ``of_`` take those steps for one kind of result. The constants that were set by
simulation are in ``constants``, and the manual's page "Interval formulas" has the formulas.
"""
