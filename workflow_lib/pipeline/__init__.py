"""Planning and running jobs: the only glue between Snakemake and the library."""
