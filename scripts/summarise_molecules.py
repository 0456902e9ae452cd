"""Write the molecules study's section of the report."""

from workflow_lib.report.molecules import summarise

main = summarise
