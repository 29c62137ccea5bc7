"""Selection by trial fits of the model."""
