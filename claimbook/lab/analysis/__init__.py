"""Attribution, decomposition and plots."""
