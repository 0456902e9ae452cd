"""Both latent metrics on simulated surfaces."""
