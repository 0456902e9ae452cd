"""The speed study: each feature that users wait for, beside its peers."""
