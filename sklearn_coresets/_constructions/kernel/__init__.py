"""Coresets of small maximum mean discrepancy."""
