# Fit PCA and ICA to one repeat's simulated clouds, images and laws.
stage("separate_sources", runtime=30)

# Time noisy ICA as the observations and the pixels grow.
stage("time_ica", mem_mb=4000, runtime=30, alone=True)

# Fit IFA to USPS digits by plain and tempered SAEM.
stage("decompose_digits", runtime=60)

# Fit ICA many times without labels, and test each pair of groups.
stage("compare_groups", mem_mb=16000, runtime=120)
