"""Training a model on a dataset of names, and the trained model with those names."""
