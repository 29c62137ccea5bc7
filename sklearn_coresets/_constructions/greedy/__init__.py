"""Greedy sparse approximation of a sum of embedded rows."""
