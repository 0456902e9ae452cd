# snakemake --profile profiles/slurm --config device=cuda    (docs/cluster.md)
executor: slurm
jobs: 100  # submissions at a time
local-cores: 2  # for downloads, on this host
latency-wait: 60  # seconds until a shared file system shows a job's output
keep-going: true

# Each retry has twice the memory, and training resumes from its checkpoint.
retries: 2

# Up to 16 short jobs of a rule share a submission. `cores` is the most that one asks for.
group-components: {short: 16}
cores: 8

# Your cluster's names, if its defaults do not do:
# default-resources: {slurm_account: my_lab, slurm_partition: cpu}
# Every GPU job goes to `gpu_partition` of config.yaml. For one rule:
# set-resources:
#   train: {mem_mb: 16000}

# For a cluster without accounting:
# slurm-status-command: squeue
