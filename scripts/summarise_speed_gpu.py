"""Write the speed_gpu study's section of the report."""

from workflow_lib.report.speed_gpu import summarise

main = summarise
