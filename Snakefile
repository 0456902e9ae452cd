from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")


configfile: Path(workflow.current_basedir) / "config.yaml"


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/models.smk"
include: "rules/geodesics.smk"
include: "rules/solvers.smk"
include: "rules/priors.smk"
include: "rules/surfaces.smk"
include: "rules/mixtures.smk"
include: "rules/molecules.smk"
include: "rules/linear.smk"
include: "rules/family.smk"
include: "rules/rhvae.smk"
include: "rules/augmentation.smk"
include: "rules/scans.smk"
include: "rules/cohorts.smk"
include: "rules/own.smk"
include: "rules/speed.smk"
include: "rules/speed_gpu.smk"
include: "rules/report.smk"
include: "rules/workload.smk"  # last: it schedules all the rules above


# The report, tables, figures and claims of the configured studies.
rule all:
    default_target: True
    input:
        rules.publish.output,
