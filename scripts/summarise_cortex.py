"""Write the cortex study's section of the report."""

from workflow_lib.report.cortex import summarise

main = summarise
