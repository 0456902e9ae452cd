"""The analyses of users' own data."""
