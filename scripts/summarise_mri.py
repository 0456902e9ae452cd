"""Write the mri study's section of the report."""

from workflow_lib.report.mri import summarise

main = summarise
