# Train the classifier whose features judge samples.
stage("train_judge", mem_mb=4000, runtime=30, gpu=True)

# Score some models of the VAE family, and each sampler on them.
stage("score_family", mem_mb=4000, runtime=240, gpu=True)
