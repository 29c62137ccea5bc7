"""Archetypes and subsets evolved for a classifier."""
