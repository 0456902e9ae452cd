# Read an entry of `datasets`, or an embedded example.
rule read_own:
    input:
        planned_inputs,
    output:
        directory("results/store/read_own/{job}"),
    log:
        "results/logs/read_own/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN
