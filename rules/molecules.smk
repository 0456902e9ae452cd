# Read SMILES strings, split them and code them one-hot.
rule prepare_zinc:
    input:
        planned_inputs,
    output:
        directory("results/store/prepare_zinc/{job}"),
    log:
        "results/logs/prepare_zinc/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN


# Geodesics and means between molecules, and the strings along them.
rule trace_molecules:
    input:
        planned_inputs,
    output:
        directory("results/store/trace_molecules/{job}"),
    log:
        "results/logs/trace_molecules/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        command=planned_command,
    shell:
        RUN


# The molecules study's tables, figures and claims.
rule summarise_molecules:
    input:
        planned_inputs,
    output:
        directory("results/store/summarise_molecules/{job}"),
    log:
        "results/logs/summarise_molecules/{job}.log",
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        command=planned_command,
    shell:
        RUN
