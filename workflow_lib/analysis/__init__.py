"""The analysis of a user's own data: `LatentGeometry` and its parts."""
