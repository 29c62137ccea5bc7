"""Coresets for the minimum enclosing ball."""
