"""What a run is made of: its state, policy, scores, trace and result."""
