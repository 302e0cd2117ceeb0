"""The validity study: coverage, false positives, power and bias on simulated data whose truth is known."""
