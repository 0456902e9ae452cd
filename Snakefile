from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")


configfile: Path(workflow.current_basedir) / "config.yaml"


include: "rules/common.smk"
include: "rules/shared.smk"
include: "rules/geodesics.smk"
include: "rules/priors.smk"
include: "rules/surfaces.smk"
include: "rules/land.smk"
include: "rules/molecules.smk"
include: "rules/ica.smk"
include: "rules/family.smk"
include: "rules/rhvae.smk"
include: "rules/augmentation.smk"
include: "rules/mri.smk"
include: "rules/own.smk"
include: "rules/speed.smk"
include: "rules/report.smk"


# Any further topic.
for rule_file in sorted(Path(workflow.current_basedir).glob("rules/*.smk")):
    if rule_file.name not in {file.get_filename() for file in workflow.included}:

        include: rule_file


# The report, tables, figures and claims of the configured studies.
rule all:
    default_target: True
    input:
        rules.publish.output,


# One study, as in `snakemake geodesics`.
for study in STUDIES:

    rule:
        name:
            study
        input:
            lambda _, study=study: publication(study),
