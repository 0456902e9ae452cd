"""Write the ica study's section of the report."""

from workflow_lib.report.ica import summarise

main = summarise
