# Draw one repeat's samples from a large data set, as one fold whose test set is given.
stage("draw_samples")

# Deal a cohort's participants into every repeat's folds, and refuse any leak.
stage("split_cohort", runtime=30)

# Fit a generator to each class in each fold of a repeat, sample it, and measure its health.
stage("synthesise", mem_mb=8000, runtime=720, gpu=True)

# Check the generators' provenance, then train and score the classifiers in each arm and fold.
stage("classify", mem_mb=16000, runtime=1440, gpu=True)

# Write out synthetic samples, to look at and to export.
stage("decode_cohort", mem_mb=4000, runtime=60)

# Run the whole comparison on cases whose answer is known.
stage("try_verdict", mem_mb=4000, runtime=120)
