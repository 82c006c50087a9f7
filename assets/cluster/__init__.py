"""Runs on Dagster's Celery executor. This package needs the `cluster` extra."""
