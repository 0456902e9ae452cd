# A study's tables, figures and claims: `main` in its <study>_report.py.
stage("summarise", mem_mb=4000, runtime=20)

# Put one study into results/, beside those that are there, and write the page of them all.
stage("publish_study", local=True)


# The same for all the configured studies. Snakemake deletes a rule's outputs before it runs, so the
# files in results/, where users keep their own too, are not among them.
rule publish:
    input:
        WORKFLOW.publication.upstream,
    output:
        report(directory(publication()), patterns=["{name}.html", "{name}.csv"], category="Summary"),
    log:
        "results/logs/publish.log",
    benchmark:
        f"results/benchmarks/publish/{Path(WORKFLOW.publication.folder).name}.tsv"
    localrule: True
    conda:
        ENV
    params:
        command=lambda _: command(WORKFLOW.publication),
    shell:
        RUN


# A table, a figure or the page by its path, as in `snakemake results/tables/clustering_f1.tex`.
rule published_file:
    input:
        publication_of,
    output:
        update("results/{file}"),
    log:
        "results/logs/published/{file}.log",
    wildcard_constraints:
        file=publishable(),
    localrule: True
    conda:
        ENV
    shell:
        "test -e {output:q} || {{ echo the study makes no {output:q} | tee {log:q}; exit 1; }}"


# Copy the configured studies' results to results/reference/, which is under version control.
rule reference:
    input:
        WORKFLOW.reference.upstream,
    log:
        "results/logs/reference.log",
    localrule: True
    conda:
        ENV
    params:
        command=lambda _: command(WORKFLOW.reference, output=False),
    shell:
        RUN
