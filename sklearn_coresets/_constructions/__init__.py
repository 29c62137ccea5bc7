"""The constructions: a package for each family, with its estimators and solvers."""
