# Snakemake applies this profile unless told otherwise, also on top of profiles/slurm.

# An output's path holds a hash of its code, settings and inputs, so no other trigger is needed.
rerun-triggers: [mtime]
rerun-incomplete: true
scheduler: greedy
