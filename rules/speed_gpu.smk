# Time training steps on the device, with no other job running.
rule time_gpu:
    input:
        planned_inputs,
    output:
        directory("results/store/time_gpu/{job}"),
    log:
        "results/logs/time_gpu/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=60,
        machine=ALONE,
        gpu=GPU,
    params:
        command=planned_command,
    shell:
        RUN


# The speed_gpu study's tables.
rule summarise_speed_gpu:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_speed_gpu/{job}"),
    log:
        "results/logs/summarise_speed_gpu/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
