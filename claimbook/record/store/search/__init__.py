"""The search indexes in the store, and ranking by them."""
