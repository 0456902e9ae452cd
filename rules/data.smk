# Fetch one file of a public data set and check it.
rule download:
    input:
        planned_inputs,
    output:
        directory("results/store/download/{job}"),
    log:
        "results/logs/download/{job}.log",
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=500,
        runtime=60,
    params:
        command=planned_command,
    shell:
        RUN


# Read a data set and keep the classes asked for.
rule prepare:
    input:
        planned_inputs,
    output:
        directory("results/store/prepare/{job}"),
    log:
        "results/logs/prepare/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Project onto whitened principal components of the training split.
rule whiten:
    input:
        planned_inputs,
    output:
        directory("results/store/whiten/{job}"),
    log:
        "results/logs/whiten/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
