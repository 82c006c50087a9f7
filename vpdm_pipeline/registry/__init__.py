"""MLflow tracking, packaging and promotion. No other package imports MLflow."""
