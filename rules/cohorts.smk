# Deal a cohort's participants into every repeat's splits, and refuse any leak.
rule deal:
    input:
        planned_inputs,
    output:
        directory("results/store/deal/{job}"),
    log:
        "results/logs/deal/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN


# Fit a generator to each class in each fold of a repeat.
rule fit_generators:
    input:
        planned_inputs,
    output:
        directory("results/store/fit_generators/{job}"),
    log:
        "results/logs/fit_generators/{job}.log",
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


# Try some draws of the random search for the optimised CNN.
rule search_cnn:
    input:
        planned_inputs,
    output:
        directory("results/store/search_cnn/{job}"),
    log:
        "results/logs/search_cnn/{job}.log",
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


# Check the generators' provenance, then train and score a classifier in each arm and fold.
rule classify_cohort:
    input:
        planned_inputs,
    output:
        directory("results/store/classify_cohort/{job}"),
    log:
        "results/logs/classify_cohort/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=16000,
        runtime=1440,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# Decode synthetic samples, to look at and to export.
rule decode_cohort:
    input:
        planned_inputs,
    output:
        directory("results/store/decode_cohort/{job}"),
    log:
        "results/logs/decode_cohort/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=60,
    params:
        command=planned_command,
    shell:
        RUN


# Classify new scans with the networks that validation chose.
rule predict_scans:
    input:
        planned_inputs,
    output:
        directory("results/store/predict_scans/{job}"),
    log:
        "results/logs/predict_scans/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=120,
    params:
        command=planned_command,
    shell:
        RUN


# The MRI study's tables, figures and claims, and its local page.
rule summarise_mri:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_mri/{job}"),
    log:
        "results/logs/summarise_mri/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN


# The same for the OASIS-1 slices.
rule summarise_mri_oasis:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_mri_oasis/{job}"),
    log:
        "results/logs/summarise_mri_oasis/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN


# The same for ds002748.
rule summarise_mri_depression:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_mri_depression/{job}"),
    log:
        "results/logs/summarise_mri_depression/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN
