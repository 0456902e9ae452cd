"""One folder a topic. A study `x` is `x_plan.py` (settings, claims, jobs) and `x_report.py`.

Beside them lie the topic's measuring code, its figures and, in `stages/`, its jobs' entries.
"""
