# Magnification factors on the codes and in their bounding box.
rule magnify:
    input:
        planned_inputs,
    output:
        directory("results/store/magnify/{job}"),
    log:
        "results/logs/magnify/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Time this project's geodesic solver.
rule solve:
    input:
        planned_inputs,
    output:
        directory("results/store/solve/{job}"),
    log:
        "results/logs/solve/{job}.log",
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


# Time the metric paper's solver, built on SciPy.
rule solve_bvp:
    input:
        planned_inputs,
    output:
        directory("results/store/solve_bvp/{job}"),
    log:
        "results/logs/solve_bvp/{job}.log",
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


# Measure all solvers' curves with one scorer.
rule score_curves:
    input:
        planned_inputs,
    output:
        directory("results/store/score_curves/{job}"),
    log:
        "results/logs/score_curves/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Decode points along curves into images.
rule interpolate:
    input:
        planned_inputs,
    output:
        directory("results/store/interpolate/{job}"),
    log:
        "results/logs/interpolate/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# The geodesics study's tables, figures and claims.
rule summarise_geodesics:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_geodesics/{job}"),
    log:
        "results/logs/summarise_geodesics/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
