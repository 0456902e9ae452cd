"""The front door for Python users: names only, each imported on first use."""
