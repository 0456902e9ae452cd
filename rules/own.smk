# Read an entry of `datasets`, or an embedded example.
rule read_own:
    input:
        planned_inputs,
    output:
        directory("results/store/read_own/{job}"),
    log:
        "results/logs/read_own/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN


# Put a user's data set in the form that the augmentation comparison reads.
rule own_cohort:
    input:
        planned_inputs,
    output:
        directory("results/store/own_cohort/{job}"),
    log:
        "results/logs/own_cohort/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Write the own_augmentation study's section of the report.
rule summarise_own_augmentation:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_own_augmentation/{job}"),
    log:
        "results/logs/summarise_own_augmentation/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=20,
    params:
        command=planned_command,
    shell:
        RUN


# Train a VAE on a user's data set, and calibrate its metrics.
rule own_embed:
    input:
        planned_inputs,
    output:
        directory("results/store/own_embed/{job}"),
    log:
        "results/logs/own_embed/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=60,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# Geodesics, distances, mixtures and clusters on that embedding.
rule own_cluster:
    input:
        planned_inputs,
    output:
        directory("results/store/own_cluster/{job}"),
    log:
        "results/logs/own_cluster/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=60,
    params:
        command=planned_command,
    shell:
        RUN


# Write the own_geometry study's section of the report.
rule summarise_own_geometry:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_own_geometry/{job}"),
    log:
        "results/logs/summarise_own_geometry/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=20,
    params:
        command=planned_command,
    shell:
        RUN
