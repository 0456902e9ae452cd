"""Write the ica_digits study's section of the report."""

from workflow_lib.report.ica_digits import summarise

main = summarise
