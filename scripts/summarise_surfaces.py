"""Write the surfaces study's section of the report."""

from workflow_lib.report.surfaces import summarise

main = summarise
