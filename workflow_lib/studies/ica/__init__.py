"""PCA and noisy ICA."""
