# Put a user's data set in the form that the augmentation comparison reads.
stage("own_cohort", mem_mb=8000)

# Fit LatentGeometry to a user's data set: codes, clusters, markers, geodesics and distances.
stage("own_fit", mem_mb=8000, runtime=60, gpu=True)

# Clusters, geodesics and distances on those codes, under a user's metric.
stage("own_metric", mem_mb=8000, runtime=60)

# A LAND mixture beside a GMM, on those codes.
stage("own_mixtures", mem_mb=8000, runtime=60)

# Cluster one real data set of the panel by each method, and score the clusters.
stage("own_score_set", mem_mb=4000, runtime=30)

# Count the clusters found in simulated clouds that have none.
stage("own_score_clouds", runtime=30)
