"""Validation, dataframes, targets and access to scikit-learn."""
