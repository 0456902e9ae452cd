"""Geodesics under the two latent metrics, and the solvers that find them."""
