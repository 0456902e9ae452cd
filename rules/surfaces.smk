# Simulate points on a surface.
rule make_surface:
    input:
        planned_inputs,
    output:
        directory("results/store/make_surface/{job}"),
    log:
        "results/logs/make_surface/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Join the same codes under the conformal and the pull-back metric.
rule compare_metrics:
    input:
        planned_inputs,
    output:
        directory("results/store/compare_metrics/{job}"),
    log:
        "results/logs/compare_metrics/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=60,
    params:
        command=planned_command,
    shell:
        RUN


# The surfaces study's tables, figures and claims.
rule summarise_surfaces:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_surfaces/{job}"),
    log:
        "results/logs/summarise_surfaces/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
