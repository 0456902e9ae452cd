# Deal a cohort's participants into every repeat's splits, and refuse any leak.
stage("split_cohort", runtime=30)

# Fit a generator to each class in each fold of a repeat.
stage("fit_generators", mem_mb=8000, runtime=720, gpu=True)

# Try some draws of the random search for the optimised CNN.
stage("search_cnn", mem_mb=8000, runtime=720, gpu=True)

# Check the generators' provenance, then train and score a classifier in each arm and fold.
stage("classify_cohort", mem_mb=16000, runtime=1440, gpu=True)

# Decode synthetic samples, to look at and to export.
stage("decode_cohort", mem_mb=4000, runtime=60)

# Classify new scans with the networks that validation chose.
stage("predict_scans", mem_mb=4000, runtime=120)
