"""The built-in statistics, and the shapes of what any statistic returns."""
