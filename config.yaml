# yaml-language-server: $schema=config.schema.json
# Change a value here, or for one run: latentbench run --config scale=smoke seed=1
# `latentbench settings` lists the studies, and `latentbench settings STUDY` a study's settings.

# smoke: a quick check. laptop: minutes, on embedded data. reference: the full data sets, about
# an hour a study. paper: the sources' sizes; needs a GPU.
scale: laptop

# The studies to run, such as [geodesics]. null: all that the scale's data allow offline.
studies: null

# auto, cpu or cuda; on a cluster, say cuda to get GPUs. Timings always use one CPU thread.
device: auto

# On SLURM, the partition of every job that takes a GPU. null: as for the other jobs.
gpu_partition: null

# Repeat r of a study uses seed + r.
seed: 0

# A folder that holds the full data sets (docs/data.md). null: download them when needed.
data_dir: null

# Your own data (docs/own-data.md), for studies: [own_geometry, own_augmentation]. For example:
#   datasets: {mine: {path: my.csv, label: diagnosis, group: subject}}
datasets: {}

# Your own methods, one Python file each (docs/own-methods.md). For example:
#   methods: {descent: {kind: solver, file: descent.py}}
methods: {}

# Changes to a study's settings, on top of the scale's. For example:
#   settings: {geodesics: {latent_dims: [2, 5], training: {epochs: 50}}}
settings: {}
