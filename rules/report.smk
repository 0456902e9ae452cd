# A study's tables, figures and claims: `main` in its <study>_report.py.
stage("summarise", mem_mb=4000, runtime=20)


# Gather the studies into the files that users read. The first output is named after this very
# selection, and only the latest is kept, so a change of selection always publishes anew.
rule publish:
    input:
        WORKFLOW.publication.upstream,
    output:
        directory(WORKFLOW.publication.folder),
        directory("results/local"),
        report("results/report.html", category="Summary"),
        report("results/claims.csv", category="Summary"),
        report("results/run.json", category="Summary"),
        report(directory("results/tables"), patterns=["{name}.csv"], category="Tables"),
        report(directory("results/figures"), patterns=["{name}.png"], category="Figures"),
    log:
        "results/logs/publish.log",
    conda:
        ENV
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        command=lambda _: command(WORKFLOW.publication),
    shell:
        RUN


# Copy the configured studies' results to results/reference/, which is under version control.
rule reference:
    input:
        WORKFLOW.reference.upstream,
    log:
        "results/logs/reference.log",
    conda:
        ENV
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        command=lambda _: command(WORKFLOW.reference, output=False),
    shell:
        RUN
