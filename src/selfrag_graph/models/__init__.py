"""Fetching, loading and calling models."""

TIMEOUT = 120.0
"""The seconds that one request to a server may take."""
RETRIES = 4
"""The retries that a provider's SDK is given."""
MAX_CONCURRENCY = 64
