"""Write the own_augmentation study's section of the report."""

from workflow_lib.report.own_augmentation import summarise

main = summarise
