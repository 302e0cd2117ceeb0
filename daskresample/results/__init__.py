"""What users hold: tables, intervals, plots and reports."""
