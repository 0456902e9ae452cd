# Fetch one file of a public data set and check it.
stage("download", mem_mb=500, runtime=60, local=True)

# Read a data set and keep the classes asked for.
stage("prepare")

# Project onto whitened principal components of the training split.
stage("whiten", mem_mb=4000)

# Read an entry of `datasets`, or an embedded example.
stage("read_own", mem_mb=8000, runtime=30)

# Train one VAE.
stage("train", mem_mb=4000, runtime=240, gpu=True)

# Train several kinds of VAE, each from several seeds.
stage("train_repeats", mem_mb=4000, runtime=2880, gpu=True)

# Fit the RBF network for a Gaussian decoder's precision.
stage("fit_precision")

# Build the conformal and pull-back metrics, on a common scale.
stage("calibrate")

# Simulate a cohort from the template, with known atrophy.
stage("simulate_cohort", runtime=60)

# List every missing file, unknown label, duplicate and unreadable scan of a cohort.
stage("check_scans", runtime=240)

# N4, affine registration, crop, reduction and scaling of one scan.
stage("preprocess_scan", mem_mb=1500, after="check_scans")

# Quality control, and the arrays of the scans that pass it.
stage("gather_cohort", runtime=120)
