"""The questions that an app asks of a trained model."""
