"""Three priors, compared by test likelihood."""
