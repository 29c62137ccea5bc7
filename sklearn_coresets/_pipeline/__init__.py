"""A pipeline whose later steps are fitted on the coreset."""
