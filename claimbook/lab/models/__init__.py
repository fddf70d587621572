"""Loading a language model, and tokenizing for it."""
