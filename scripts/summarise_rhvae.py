"""Write the rhvae study's section of the report."""

from workflow_lib.report.rhvae import summarise

main = summarise
