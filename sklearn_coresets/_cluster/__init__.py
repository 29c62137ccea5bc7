"""Clusterers that solve on a coreset, then label every row."""
