# Draw or simulate a small training set, with held-out images.
stage("small_set")

# Score the likelihood, samples and interpolations of one data set's models.
stage("score_vaes", runtime=30)

# Cluster codes by k-medoids, under straight and geodesic distances.
stage("cluster")
