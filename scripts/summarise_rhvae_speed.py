"""Write the rhvae_speed study's section of the report."""

from workflow_lib.report.rhvae_speed import summarise

main = summarise
