"""Metrics, comparisons, the checks on new logs, the gate and the study."""
