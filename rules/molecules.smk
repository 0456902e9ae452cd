# Read SMILES strings, split them and code them one-hot.
stage("prepare_zinc")

# Geodesics and means between molecules, and the strings along them.
stage("trace_molecules", runtime=30)
