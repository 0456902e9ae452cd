# Try some draws of the random search for the optimised CNN.
stage("search_cnn", mem_mb=8000, runtime=720, gpu=True)

# Classify new scans with the networks that validation chose.
stage("predict_scans", mem_mb=4000, runtime=120)
