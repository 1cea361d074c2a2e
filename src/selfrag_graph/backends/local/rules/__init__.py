"""Rules about English, which make up for what the small models can't do."""
