"""Pure mathematics on arrays: intervals, variances and p-values."""
