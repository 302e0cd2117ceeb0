"""The public functions: each checks its arguments, builds a plan and wraps the result."""
