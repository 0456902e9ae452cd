"""All of latentbench's logic, importable without Snakemake."""
