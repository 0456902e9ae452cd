"""Write the clustering study's section of the report."""

from workflow_lib.report.clustering import summarise

main = summarise
