"""Write the family study's section of the report."""

from workflow_lib.report.family import summarise

main = summarise
