"""Solvers: each fits one family of models on a block of draws."""
