# Train one VAE.
rule train:
    input:
        planned_inputs,
    output:
        directory("results/store/train/{job}"),
    log:
        "results/logs/train/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=240,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# Fit the RBF network for a Gaussian decoder's precision.
rule fit_precision:
    input:
        planned_inputs,
    output:
        directory("results/store/fit_precision/{job}"),
    log:
        "results/logs/fit_precision/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Build the conformal and pull-back metrics, on a common scale.
rule calibrate:
    input:
        planned_inputs,
    output:
        directory("results/store/calibrate/{job}"),
    log:
        "results/logs/calibrate/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
