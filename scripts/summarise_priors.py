"""Write the priors study's section of the report."""

from workflow_lib.report.priors import summarise

main = summarise
