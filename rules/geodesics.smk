# Magnification factors on the codes and in their bounding box.
stage("magnify")

# Time this project's geodesic solver.
stage("solve", runtime=30, alone=True)

# Time the metric paper's solver, built on SciPy.
stage("solve_bvp", mem_mb=4000, runtime=480, alone=True)

# Measure all solvers' curves with one scorer.
stage("score_curves")

# The same measurements under a user's metric.
stage("measure_own_metric", mem_mb=4000, runtime=480, alone=True)

# Decode points along curves into images.
stage("interpolate")

# Decode codes and paths for the report's interactive view.
stage("explore")

# Time and score several geodesic solvers on one problem.
stage("compare_solvers", mem_mb=4000, runtime=480, alone=True)

# Time and memory of one large batch of geodesics.
stage("solve_many", mem_mb=4000, runtime=30, gpu=True, alone=True)
