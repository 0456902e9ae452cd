# Simulate points on a surface.
stage("make_surface")

# Join the same codes under the conformal and the pull-back metric.
stage("compare_metrics", runtime=60)
