# Put a user's data set in the form that the augmentation comparison reads.
stage("own_cohort", mem_mb=8000)

# Train a VAE on a user's data set, and calibrate its metrics.
stage("own_embed", mem_mb=8000, runtime=60, gpu=True)

# Geodesics, distances, mixtures and clusters on that embedding.
stage("own_cluster", mem_mb=4000, runtime=60)
