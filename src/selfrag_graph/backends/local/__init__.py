"""Small models that run on this machine, and the rules that help them. See `backend.py`."""
