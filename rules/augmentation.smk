# Draw one repeat's training, validation and test samples.
stage("draw_samples")

# Fit one generator a class to the training split, and sample each.
stage("synthesise", mem_mb=4000, runtime=240, gpu=True)

# Check the generators' provenance, then train and score a classifier in each arm.
stage("classify", mem_mb=8000, runtime=720, gpu=True)
