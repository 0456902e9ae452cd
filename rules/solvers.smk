# Time and score several geodesic solvers on one problem.
rule race:
    input:
        planned_inputs,
    output:
        directory("results/store/race/{job}"),
    log:
        "results/logs/race/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=480,
        machine=ALONE,
    params:
        command=planned_command,
    shell:
        RUN


# Time and memory of one large batch of geodesics.
rule solve_many:
    input:
        planned_inputs,
    output:
        directory("results/store/solve_many/{job}"),
    log:
        "results/logs/solve_many/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
        machine=ALONE,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# The solvers study's tables and figure.
rule summarise_solvers:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_solvers/{job}"),
    log:
        "results/logs/summarise_solvers/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
