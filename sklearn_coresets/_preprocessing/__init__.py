"""The numeric view in which the rows of a raw table are selected."""
