# Snakemake applies this profile unless told otherwise.

# An output's path holds a hash of its code, settings and inputs, so no other trigger is needed.
rerun-triggers: [mtime]
rerun-incomplete: true
scheduler: greedy

# A timing job takes the whole `machine`, so it runs alone.
resources: {machine: 1000, gpu: 1}
default-resources: {machine: 1}
