"""Fetching, loading and calling models."""
