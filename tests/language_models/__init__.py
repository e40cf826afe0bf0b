"""Checks weft::text and weft::models against Hugging Face's libraries."""
