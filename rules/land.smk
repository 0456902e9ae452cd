# Read the cortex cells' counts and keep the most variable genes.
stage("prepare_cortex")

# Fit LAND and Gaussian mixtures to one model's codes, and score them on the test split.
stage("fit_mixtures", mem_mb=4000, runtime=240)
