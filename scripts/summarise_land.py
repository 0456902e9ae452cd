"""Write the land study's section of the report."""

from workflow_lib.report.land import summarise

main = summarise
