"""Write the geodesics study's section of the report."""

from workflow_lib.report.geodesics import summarise

main = summarise
