"""Regularisers: terms that are added to minus the bound."""

from workflow_lib.models.terms import Term

REGULARISERS: dict[str, type[Term] | None] = {
    "none": None,
}
