"""What make_fixtures.py records, by family of ops."""
