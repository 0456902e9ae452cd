"""Write the augmentation_robustness study's section of the report."""

from workflow_lib.report.augmentation_robustness import summarise

main = summarise
