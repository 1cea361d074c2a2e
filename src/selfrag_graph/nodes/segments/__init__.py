"""The long graph's loop, which adds a sentence to each path of `state["beam"]` in every round."""
