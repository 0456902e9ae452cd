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
