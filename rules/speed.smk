# Time one feature beside its peers, with no other job running.
rule time_feature:
    input:
        planned_inputs,
    output:
        directory("results/store/time_feature/{job}"),
    log:
        "results/logs/time_feature/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=20,
        machine=ALONE,
    params:
        command=planned_command,
    shell:
        RUN


# The speed study's table.
rule summarise_speed:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_speed/{job}"),
    log:
        "results/logs/summarise_speed/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
