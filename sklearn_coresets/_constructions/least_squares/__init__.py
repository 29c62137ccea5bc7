"""The exact coreset for linear least squares."""
