# Make grey images binary.
rule binarise:
    input:
        planned_inputs,
    output:
        directory("results/store/binarise/{job}"),
    log:
        "results/logs/binarise/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Train several kinds of VAE, each from several seeds.
rule train_repeats:
    input:
        planned_inputs,
    output:
        directory("results/store/train_repeats/{job}"),
    log:
        "results/logs/train_repeats/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=2880,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# Importance-sample the test likelihood, with each prior normalised.
rule score_priors:
    input:
        planned_inputs,
    output:
        directory("results/store/score_priors/{job}"),
    log:
        "results/logs/score_priors/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=2880,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# The priors study's tables, figures and claims.
rule summarise_priors:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_priors/{job}"),
    log:
        "results/logs/summarise_priors/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
