"""Write the ica_groups study's section of the report."""

from workflow_lib.report.ica_groups import summarise

main = summarise
