"""The experiments that the example's scripts run."""
