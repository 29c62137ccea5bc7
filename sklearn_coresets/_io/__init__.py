"""The file format of a coreset, and atomic file replacement."""
