"""The constants of the default intervals that no publication gives.

They were set on the "setting" half of the validity study. Each comment names a kind of cell that needs the constant.
"""

# Overlapping training sets add at least this share to the variance of independent losses (ridge on real tables).
OVERLAP = 0.2
# A model whose predictions are noisy gets more, up to this (75 features on 300 rows).
MOST_OVERLAP = 0.5
# The share for the difference of two classifiers (1-NN).
OVERLAP_OF_CLASSIFIERS = 0.8
# A fit on all the rows may beat the folds' fits by at most this many standard errors (75 features on 300 rows).
MOST_PESSIMISM = 1.5
# How fast a calibration slope's pessimism grows with the share that is held out (40 features on 200 rows).
SLOPE_PESSIMISM = 10
# With at most this many folds, leave-one-out is checked for any classifier that moves in steps (shallow trees).
FEW_FOLDS = 200

# A mean of positive losses is taken to have at least this multiple of its relative error as its skewness: the first
# for light tails, as gamma values have, and up to the second for heavy ones (MSE under Student's noise).
SKEWNESS_MULTIPLES = (2, 4)
# A larger skewness is mostly that of one outlier, which has already moved the estimate (the same cells).
MOST_SKEWNESS = 0.8
# At most this much skewness shortens an interval on the side of its bound (MSE of 10 groups).
MOST_SHORTENING = 0.3

# With fewer events than this, a design is not trusted to beat independent trials (a class of 8%).
ENOUGH_EVENTS = 10
# A row of a rare class is worth at most this many trials of a metric such as the AUC (10% positive).
TRIALS_PER_RARE_ROW = 4
# A class is rare if it has fewer rows than this (the same cells). So few groups also get the most overlap in a
# bootstrap validation (12 groups).
RARE_CLASS = 30
# In Newcombe's interval a class of r rows in g groups counts as r * (g / r) ** this (AUC of 12 groups).
AUC_GROUP_EXPONENT = 0.35
# A metric such as R² is biased on folds of fewer rows or groups than this (10-fold R² of 100 rows).
SMALL_FOLD = 100
# A long-run variance of T periods has this multiple of T ** (2 / 3) degrees of freedom (ARMA series).
LONG_RUN_FREEDOM = 0.2
# It has at least this many (a short rolling origin).
LEAST_LONG_RUN_FREEDOM = 5

# With fewer rows or groups than this, an interval comes with a warning.
FEWEST_UNITS = 10
