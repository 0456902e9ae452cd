# Train the classifier whose features judge samples.
rule train_judge:
    input:
        planned_inputs,
    output:
        directory("results/store/train_judge/{job}"),
    log:
        "results/logs/train_judge/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# Train some models of the VAE family, each with every seed.
rule train_family:
    input:
        planned_inputs,
    output:
        directory("results/store/train_family/{job}"),
    log:
        "results/logs/train_family/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=480,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# Score those models, and each sampler on them.
rule score_family:
    input:
        planned_inputs,
    output:
        directory("results/store/score_family/{job}"),
    log:
        "results/logs/score_family/{job}.log",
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


# Write the family study's section of the report.
rule summarise_family:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_family/{job}"),
    log:
        "results/logs/summarise_family/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Time each model's training step beside pythae's.
rule time_family:
    input:
        planned_inputs,
    output:
        directory("results/store/time_family/{job}"),
    log:
        "results/logs/time_family/{job}.log",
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


# Write the family_speed study's section of the report.
rule summarise_family_speed:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_family_speed/{job}"),
    log:
        "results/logs/summarise_family_speed/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
