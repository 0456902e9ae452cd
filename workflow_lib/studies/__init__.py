"""One module a study: its settings and the jobs it composes. Imports nothing heavy."""

from typing import Any

from workflow_lib.studies import geodesics
from workflow_lib.studies.base import Study

STUDIES: dict[str, Study[Any]] = {study.about.name: study for study in (geodesics.STUDY,)}
