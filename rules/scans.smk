SCAN_CHECKS = [job.folder for job in WORKFLOW.jobs.values() if job.rule == "check_scans"]


# Simulate a cohort from the template, with known atrophy.
rule simulate_cohort:
    input:
        planned_inputs,
    output:
        directory("results/store/simulate_cohort/{job}"),
    log:
        "results/logs/simulate_cohort/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=60,
    params:
        command=planned_command,
    shell:
        RUN


# List every missing file, unknown label, duplicate and unreadable scan of a cohort.
rule check_scans:
    input:
        planned_inputs,
    output:
        directory("results/store/check_scans/{job}"),
    log:
        "results/logs/check_scans/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=240,
    params:
        command=planned_command,
    shell:
        RUN


# N4, affine registration, crop, reduction and scaling of one scan.
rule preprocess_scan:
    input:
        planned_inputs,
        # A scan waits for the checks, but a new check does not make it run again.
        checks=lambda wildcards: [] if Path(planned(wildcards).folder).exists() else SCAN_CHECKS,
    output:
        directory("results/store/preprocess_scan/{job}"),
    log:
        "results/logs/preprocess_scan/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=1500,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Quality control, and the arrays of the scans that pass it.
rule gather_cohort:
    input:
        planned_inputs,
    output:
        directory("results/store/gather_cohort/{job}"),
    log:
        "results/logs/gather_cohort/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        command=planned_command,
    shell:
        RUN
