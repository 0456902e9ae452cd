"""Write the augmentation study's section of the report."""

from workflow_lib.report.augmentation import summarise

main = summarise
