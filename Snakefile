from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")


configfile: Path(workflow.basedir) / "config.yaml"


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/models.smk"
include: "rules/geodesics.smk"
include: "rules/solvers.smk"
include: "rules/rhvae.smk"
include: "rules/augmentation.smk"
include: "rules/report.smk"


# The report, tables, figures and claims of the configured studies.
rule all:
    default_target: True
    input:
        rules.publish.output,
