"""Write the solvers study's section of the report."""

from workflow_lib.report.solvers import summarise

main = summarise
