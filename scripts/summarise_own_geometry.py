"""Write the own_geometry study's section of the report."""

from workflow_lib.report.own_geometry import summarise

main = summarise
