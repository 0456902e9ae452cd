# Fit PCA and ICA to one repeat's simulated clouds, images and laws.
rule separate_sources:
    input:
        planned_inputs,
    output:
        directory("results/store/separate_sources/{job}"),
    log:
        "results/logs/separate_sources/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN


# Time noisy ICA as the observations and the pixels grow.
rule time_ica:
    input:
        planned_inputs,
    output:
        directory("results/store/time_ica/{job}"),
    log:
        "results/logs/time_ica/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
        machine=ALONE,
    params:
        command=planned_command,
    shell:
        RUN


# Tables, figures and claims of the ica study.
rule summarise_ica:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_ica/{job}"),
    log:
        "results/logs/summarise_ica/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Fit IFA to USPS digits by plain and tempered SAEM.
rule decompose_digits:
    input:
        planned_inputs,
    output:
        directory("results/store/decompose_digits/{job}"),
    log:
        "results/logs/decompose_digits/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=60,
    params:
        command=planned_command,
    shell:
        RUN


# Tables, figures and claims of the ica_digits study.
rule summarise_ica_digits:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_ica_digits/{job}"),
    log:
        "results/logs/summarise_ica_digits/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Fit ICA many times without labels, and test each pair of groups.
rule compare_groups:
    input:
        planned_inputs,
    output:
        directory("results/store/compare_groups/{job}"),
    log:
        "results/logs/compare_groups/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=16000,
        runtime=120,
    params:
        command=planned_command,
    shell:
        RUN


# Tables, figures and claims of the ica_groups study.
rule summarise_ica_groups:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_ica_groups/{job}"),
    log:
        "results/logs/summarise_ica_groups/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
