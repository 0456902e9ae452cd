"""The real table that stands in when the config has no `datasets`."""

from pathlib import Path

EXAMPLE = "wine example"
EXAMPLE_CREDIT = (
    "An example, as the config has no `datasets`: 13 chemical measurements of 178 wines from three "
    "cultivars, embedded in scikit-learn. Forina et al., through the UCI Machine Learning Repository."
)


def write_example(folder: Path) -> Path:
    """Save scikit-learn's copy of the wine table as a user's CSV file, with the label `cultivar`."""
    from sklearn.datasets import load_wine

    table = load_wine(as_frame=True).frame
    table["cultivar"] = table.pop("target") + 1
    table.to_csv(path := folder / "wine.csv", index=False)
    return path
