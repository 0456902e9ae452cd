# Train the classifier whose features judge samples.
stage("train_judge", mem_mb=4000, runtime=30, gpu=True)

# Train some models of the VAE family, each with every seed.
stage("train_family", mem_mb=4000, runtime=480, gpu=True)

# Score those models, and each sampler on them.
stage("score_family", mem_mb=4000, runtime=240, gpu=True)
