"""Write the family_speed study's section of the report."""

from workflow_lib.report.family_speed import summarise

main = summarise
