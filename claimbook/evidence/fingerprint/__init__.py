"""A run's dependencies, and whether they have changed since."""
