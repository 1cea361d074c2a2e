"""Pure functions on text: sentences, words and quotes."""
