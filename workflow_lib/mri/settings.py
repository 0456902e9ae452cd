"""Which scans make a cohort, and how they are prepared. Imports nothing heavy."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from workflow_lib.settings import Settings, Several

BuiltIn = Literal["simulated", "oasis1", "ds002748"]
Layout = Literal["auto", "bids", "caps", "table", "slices"]
Shape = tuple[PositiveInt, PositiveInt, PositiveInt]
Location = Annotated[Path, AfterValidator(Path.expanduser)]
# A cell of a table. YAML reads `3` as a number, and `yes` as true.
Value = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]


class Columns(Settings):
    """Headers in the user's tables. Unset, the usual names are looked for."""

    participant: str | None = Field(None, description="Column of the participant's identifier")
    session: str | None = Field(None, description="Column of the visit")
    file: str | None = Field(None, description="Column of the scan's path, from the table's folder")
    label: str | None = Field(None, description="Column of the diagnosis")
    date: str | None = Field(None, description="Column of the visit's date, which orders visits")
    age: str | None = Field(None, description="Column of the age in years")
    sex: str | None = Field(None, description="Column of the sex")
    site: str | None = Field(None, description="Column of the site")
    mmse: str | None = Field(None, description="Column of the mini-mental state score")
    cdr: str | None = Field(None, description="Column of the global clinical dementia rating")
    split: str | None = Field(None, description="Column that says train, validation or test")


class SplitFiles(Settings):
    """Imported splits: tables that list participants, such as ClinicaDL's."""

    train: Several[Location] | None = Field(None, description="Tables of training participants")
    validation: Several[Location] | None = Field(None, description="Likewise, for validation")
    test: Several[Location] | None = Field(None, description="Likewise, for the test set")


class Simulation(Settings):
    """The simulated cohort."""

    size: int = Field(160, ge=4, description="Simulated participants, half of them patients")
    atrophy: float = Field(1.0, ge=0, le=3, description="Strength of the disease; 0 for none")
    seed: int = Field(0, ge=0, description="Another seed gives other people")


class CohortSettings(Settings):
    """A built-in cohort, or the user's own if `path` is set. A lone name or path also serves."""

    name: BuiltIn = Field("simulated", description="The built-in cohort, used if path is unset")
    path: Location | None = Field(None, description="A BIDS or CAPS folder, or a table of files")
    title: str | None = Field(None, description="What the report calls your cohort")
    layout: Layout = Field(
        "auto", description="What path is; slices is a table of 2D files in any format"
    )
    registered: bool = Field(False, description="The volumes are in MNI space already, as in CAPS")
    labels: Several[Location] | None = Field(
        None, description="Tables of labels, or BIDS folders that hold them; unset, path's own"
    )
    columns: Columns = Columns()
    positive: Several[Value] = Field(
        ("AD", "Dementia"), description="Labels of the patients; the first names the class"
    )
    negative: Several[Value] = Field(("CN",), description="Labels of the controls, likewise")
    ignore: Several[Value] = Field(
        ("MCI", "EMCI", "LMCI", "SMC"), description="Labels to leave out; any other is an error"
    )
    stable: bool = Field(False, description="Leave out those whose label changes between visits")
    session: Value | None = Field(None, description="The visit to use; unset, each one's earliest")
    acquisition: Several[Value] | None = Field(
        None,
        description="Kinds of scan to use, best first, such as acq-mprage; unset, the plainest",
    )
    splits: SplitFiles = SplitFiles()
    overrides: Location | None = Field(None, description="A table of scans to include or exclude")
    skip_problems: bool = Field(
        False, description="Leave out missing, unreadable, duplicate and unknown scans, and go on"
    )
    view: Literal["coronal", "axial", "sagittal"] = Field("coronal", description="oasis1's slice")
    simulation: Simulation = Simulation()

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, str | Path):
            return {"name" if value in get_args(BuiltIn) else "path": value}
        return value

    def changed(self) -> set[str]:
        """The settings that differ from their defaults."""
        return {name for name, value in self if value != CohortSettings.model_fields[name].default}


class Crop(Settings):
    """A box of 1 mm voxels in the template's world coordinates (RAS). The default is Clinica's."""

    origin: tuple[float, float, float] = Field(
        (-84, -119, -78), description="Centre of the crop's first voxel, in mm"
    )
    size: Shape = Field((169, 208, 179), description="The crop's extent, in mm")


class Sizes(Settings):
    """The part of the settings that fixes a scan's arrays."""

    crop: Crop = Crop()
    shape: Shape = Field((84, 104, 89), description="Voxels of a volume as the models see it")
    slice_shape: tuple[PositiveInt, PositiveInt] = Field(
        (88, 88), description="Likewise, rows and columns of a 2D slice"
    )
    keep_full: bool = Field(False, description="Also keep each scan at full resolution")
    full_shape: Shape = Field(
        (169, 208, 179), description="Voxels at full resolution; slices keep their own size"
    )


class PreprocessingSettings(Sizes):
    """From a scan file to a model's input."""

    template: Location | None = Field(
        None, description="A T1 template in MNI space; unset, nilearn's ICBM152 2009a brain"
    )
    mask: Location | None = Field(None, description="The brain of a whole-head template")
    template_sha256: str | None = Field(None, description="The template's checksum, to verify")
    exclude_below: float = Field(
        0.25, ge=-1, le=1, description="Quality score that excludes a scan"
    )
    review_below: float = Field(0.35, ge=-1, le=1, description="Score that marks a scan for review")

    @model_validator(mode="after")
    def _mask_has_a_template(self) -> Self:
        if self.mask and not self.template:
            raise ValueError("mask needs the template that it belongs to")
        return self

    def sizes(self) -> Sizes:
        return Sizes(**{name: getattr(self, name) for name in Sizes.model_fields})
