# Make grey images binary.
stage("binarise")

# Importance-sample the test likelihood, with each prior normalised.
stage("score_priors", mem_mb=4000, runtime=2880, gpu=True)
