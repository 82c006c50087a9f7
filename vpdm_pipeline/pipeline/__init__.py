"""The home, the store, and the steps that fill it. Nothing here imports Dagster."""
