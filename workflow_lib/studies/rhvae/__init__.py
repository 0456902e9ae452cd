"""The RHVAE's latent spaces, and clusters in them."""
