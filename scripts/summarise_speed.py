"""Write the speed study's section of the report."""

from workflow_lib.report.speed import summarise

main = summarise
