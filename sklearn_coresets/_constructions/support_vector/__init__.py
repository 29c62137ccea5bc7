"""Coresets for support vector machines."""
