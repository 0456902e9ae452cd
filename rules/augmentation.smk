# Draw one repeat's training, validation and test samples.
rule draw:
    input:
        planned_inputs,
    output:
        directory("results/store/draw/{job}"),
    log:
        "results/logs/draw/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Fit one generator a class to the training split, and sample each.
rule synthesise:
    input:
        planned_inputs,
    output:
        directory("results/store/synthesise/{job}"),
    log:
        "results/logs/synthesise/{job}.log",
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


# Check the generators' provenance, then train and score a classifier in each arm.
rule classify:
    input:
        planned_inputs,
    output:
        directory("results/store/classify/{job}"),
    log:
        "results/logs/classify/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=720,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# The augmentation study's tables, figures and claims.
rule summarise_augmentation:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_augmentation/{job}"),
    log:
        "results/logs/summarise_augmentation/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# The same for other classifiers and other sizes of the training set.
rule summarise_augmentation_robustness:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_augmentation_robustness/{job}"),
    log:
        "results/logs/summarise_augmentation_robustness/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
