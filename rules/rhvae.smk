# Draw or simulate a small training set, with held-out images.
rule small_set:
    input:
        planned_inputs,
    output:
        directory("results/store/small_set/{job}"),
    log:
        "results/logs/small_set/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Score the likelihood, samples and interpolations of one data set's models.
rule score_vaes:
    input:
        planned_inputs,
    output:
        directory("results/store/score_vaes/{job}"),
    log:
        "results/logs/score_vaes/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN


# Cluster codes by k-medoids, under straight and geodesic distances.
rule cluster:
    input:
        planned_inputs,
    output:
        directory("results/store/cluster/{job}"),
    log:
        "results/logs/cluster/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Time the RHVAE's training step and sampler beside pythae's.
rule time_rhvae:
    input:
        planned_inputs,
    output:
        directory("results/store/time_rhvae/{job}"),
    log:
        "results/logs/time_rhvae/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=30,
        machine=ALONE,
    params:
        command=planned_command,
    shell:
        RUN


# Write the rhvae study's section of the report.
rule summarise_rhvae:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_rhvae/{job}"),
    log:
        "results/logs/summarise_rhvae/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Write the clustering study's section of the report.
rule summarise_clustering:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_clustering/{job}"),
    log:
        "results/logs/summarise_clustering/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Write the rhvae_speed study's section of the report.
rule summarise_rhvae_speed:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_rhvae_speed/{job}"),
    log:
        "results/logs/summarise_rhvae_speed/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
