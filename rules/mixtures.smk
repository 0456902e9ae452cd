# Read the cortex cells' counts and keep the most variable genes.
rule prepare_cortex:
    input:
        planned_inputs,
    output:
        directory("results/store/prepare_cortex/{job}"),
    log:
        "results/logs/prepare_cortex/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Fit LAND and Gaussian mixtures to one model's codes, and score them on the test split.
rule fit_mixtures:
    input:
        planned_inputs,
    output:
        directory("results/store/fit_mixtures/{job}"),
    log:
        "results/logs/fit_mixtures/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=240,
    params:
        command=planned_command,
    shell:
        RUN


# Time a LAND fit, and a sample of its geodesics on SciPy's solver.
rule time_land:
    input:
        planned_inputs,
    output:
        directory("results/store/time_land/{job}"),
    log:
        "results/logs/time_land/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=60,
        machine=ALONE,
    params:
        command=planned_command,
    shell:
        RUN


# The LAND study's tables, figures and claims.
rule summarise_land:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_land/{job}"),
    log:
        "results/logs/summarise_land/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# The cortex study's tables, figures and claims.
rule summarise_cortex:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_cortex/{job}"),
    log:
        "results/logs/summarise_cortex/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
