"""Checks examples/generate against Hugging Face's libraries."""
