"""The parts of a page that show a run: its source code, and the plot of its numbers."""
