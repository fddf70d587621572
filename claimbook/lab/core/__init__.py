"""Sites, prompts, subspaces and estimates, independent of any model."""
