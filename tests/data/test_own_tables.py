"""Tables as people save them give the clean table's result, or a message with the place."""

import csv
import datetime
import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from workflow_lib.data import DataError, DataWarning, load
from workflow_lib.data.own import limits, texts
from workflow_lib.data.own.cells import readings
from workflow_lib.data.own.table import Table
from workflow_lib.data.own.tables import read_table
from workflow_lib.data.settings import Reading

pytestmark = pytest.mark.filterwarnings("ignore::workflow_lib.data.DataWarning")
RNG = np.random.default_rng(0)
X = (RNG.normal(size=(24, 3)) * [1, 30, 4000]).round(2)
HEADER = ["größe", "b", "c", "kind"]
LABELS = ["ant", "bee", "café"] * 8
ROWS = [[*values, label] for values, label in zip(X.tolist(), LABELS, strict=True)]
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def text(rows=ROWS, header=HEADER, separator=",", number=str, **options):
    file = io.StringIO()
    cells = [[number(c) if isinstance(c, float) else c for c in row] for row in rows]
    csv.writer(file, delimiter=separator, lineterminator="\n", **options).writerows(
        [header, *cells]
    )
    return file.getvalue()


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


CLEAN = text()
SAVED = {
    "clean": CLEAN,
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "spaces": text(separator=" ").replace(" ", "   "),
    "decimal commas": text(separator=";", number=lambda v: str(v).replace(".", ",")),
    "quoted decimal commas": text(number=lambda v: str(v).replace(".", ",")),
    "thousands points": text(separator=";", number=european),
    "thousands commas": text(number="{:,.2f}".format),
    "thousands spaces": text(separator=";", number=lambda v: european(v).replace(".", "\u202f")),
    "thousands apostrophes": text(separator=";", number=lambda v: f"{v:,.2f}".replace(",", "'")),
    "true minus": CLEAN.replace("-", "−"),
    "exponents": text(number="{:.8E}".format),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "spaces after commas": CLEAN.replace(",", " , "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": text(separator="\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Excel's hint": "sep=;\n" + text(separator=";"),
    "title": "Insects\n" + CLEAN,
    "padded titles": "Insects,,,\nexported,2020-01-01,,\n,,,\n" + CLEAN,
    "title with commas": "Insects, by size, weight, and more\n" + CLEAN,
    "title that names the label": "kind\n\n" + CLEAN,
    "title above semicolons": "Insects, 2020\n" + text(separator=";", number=european),
    "comments": "# made by a script\n# version 2\n" + CLEAN,
    "blank rows": "\n\n" + CLEAN.replace("bee\n", "bee\n\n,,,\n  \n"),
    "blank columns": text([["", r[0], "", *r[1:]] for r in ROWS], ["", HEADER[0], "", *HEADER[1:]]),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "units": CLEAN.replace("kind\n", "kind\ncm,cm,g,\n"),
    "footnote": CLEAN + "\nSource: our lab\n",
    "total": CLEAN + "Total,3,4,\n",
    "header again": CLEAN.replace("bee\n", "bee\n" + ",".join(HEADER) + "\n", 1),
    "pandas index": FRAME.to_csv(),
    "pandas index, twice": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "R row names": text([[f"r{i}", *row] for i, row in enumerate(ROWS)], separator="\t"),
    "untidy header": CLEAN.replace("kind", " Kind\xa0"),
    "untidy labels": CLEAN.replace("ant", "Ant ", 2).replace("bee", " BEE", 1),
    "full-width forms": CLEAN.replace("ant", "ａｎｔ", 1).replace("1", "１"),
    "a label with a full stop": CLEAN.replace("bee", "bee.", 1),
    "code fence": f"```csv\n{CLEAN}```\n",
    "decomposed accents": CLEAN.replace("é", "e\u0301", 3),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="my table.csv"):
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return path

    return write


def assert_clean(data):
    np.testing.assert_allclose(data.x, X)
    assert data.labels == LABELS and data.y.tolist() == [0, 1, 2] * 8
    assert data.features == HEADER[:3] and len(set(data.groups)) == len(X)


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_table_gives_the_clean_result(save, form):
    assert_clean(load(save(SAVED[form]), label="kind"))


@pytest.mark.parametrize("form", sorted(SAVED.keys() - {"units"}))
def test_the_header_is_found_without_a_label(save, form):
    data = load(save(SAVED[form]))
    np.testing.assert_allclose(data.x[:, :3], X)
    assert data.y is None and data.features[:3] == HEADER[:3]


def test_a_clean_table_has_no_notes_and_any_other_warns(save):
    assert load(save(CLEAN), label="kind").notes == []
    with pytest.warns(DataWarning, match=r"my table\.csv: Skipped as titles.*line 1"):
        load(save(SAVED["title"]), label="kind")


def test_other_formats_and_names(save, tmp_path):
    FRAME.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1)
    FRAME.astype({"kind": "category"}).set_axis(list("abcdefghijklmnopqrstuvwx")).to_parquet(
        tmp_path / "a.parquet"
    )
    workbook = (tmp_path / "a.xlsx").rename(tmp_path / "A.XLSX")
    for path in (workbook, save(gzip.compress(CLEAN.encode()), "A.CSV.GZ"), tmp_path / "a.parquet"):
        assert_clean(data := load(str(path), "kind"))
    assert data.names[:2] == ["a", "b"]


def test_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    for title in ("first", "second"):
        sheet = book.create_sheet(title)
        sheet.append(["Insects"])
        sheet.append([*HEADER, "seen", "formula"])
        for day, row in enumerate(ROWS, 1):
            sheet.append([european(row[0]), *row[1:], datetime.date(2020, 1, day), "=1+1"])
        book.save(tmp_path / f"{title}.xlsx")
    assert_clean(data := load(tmp_path / "first.xlsx", "kind"))
    assert "dates or times: 'seen'" in str(data.notes) and "empty: 'formula'" in str(data.notes)
    assert_clean(load(tmp_path / "second.xlsx", "kind", sheet="Second"))
    with pytest.raises(DataError, match=r"'first', 'second'; name one with `sheet`"):
        load(tmp_path / "second.xlsx", "kind")
    with pytest.raises(DataError, match="no sheet 'third'"):
        load(tmp_path / "second.xlsx", "kind", sheet="third")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (",".join(HEADER), "no rows"),
        (CLEAN.replace("kind", "kinds"), "no column 'kind'; did you mean 'kinds'"),
        (CLEAN.replace("b,c", "kind,c"), "2 columns named 'kind'"),
        (CLEAN.replace(str(X[4, 1]), "<0.1"), "line 6, column 'b': '<0.1' is not a finite number"),
        (CLEAN.replace(str(X[4, 1]), "inf"), "line 6, column 'b': 'inf' is not a finite number"),
        (CLEAN.replace(str(X[4, 1]), "1_0"), "line 6, column 'b'"),
        (text([[r[0], f"{r[1]} kg", *r[2:]] for r in ROWS]), "line 2, column 'b': .* kg"),
        (CLEAN.replace(str(X[4, 1]), "1,5"), "line 6 has 5 cells, not 4"),
        (CLEAN[:-15], "line 25 has 2 cells, not 4; the file may be cut short"),
        (CLEAN.replace("bee", '"bee', 1), "line 3: a quote"),
        (SAVED["tabs"].replace("bee", '"bee', 1), "line 3: a quote"),
        (text([[r[0] if r[1] > 10 else "<LOD", *r[1:]] for r in ROWS]), "'<LOD' is not a finite"),
        ("a;kind\n1.234;x\n2.345;y\n", "line 2, column 'a': '1.234' could be 1.234 or 1234"),
        ('a,kind\n"1,234",x\n5,y\n', "could be 1234 or 1.234; set `decimal`"),
        (text([[*r[:3], r[0]] for r in ROWS]), "24 different values in 24 rows"),
        ("id,kind\n1,a\n2,b\n", "no column to use as a feature"),
        ("<!DOCTYPE html>\n<html>\n", "not a text table"),
        (b"PK\3\4\0\0\xff", "not a text table"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_mistake_is_named(save, content, message):
    with pytest.raises(DataError, match=rf"my table\.csv.*{message}"):
        load(save(content), label="kind")


def test_the_table_settles_a_number_with_two_readings(save):
    assert load(save("a;b\n1.234;0,5\n2.345;1\n")).x[:, 0].tolist() == [1234, 2345]
    assert load(save("a;b\n1.234;0.5\n2.345;1\n")).x[:, 0].tolist() == [1.234, 2.345]
    assert load(save("a,b\n1.234,5\n2.345,1\n")).x[:, 0].tolist() == [1.234, 2.345]
    assert load(save("a;b\n1,234;5\n2,345;1\n"), decimal=",").x[:, 0].tolist() == [1.234, 2.345]


def test_any_number_reads_back_under_its_own_decimal_mark():
    for value in (RNG.normal(size=200) * 10.0 ** RNG.integers(-1, 9, 200)).round(2).tolist():
        assert readings(f"{value:,.2f}")["."] == readings(european(value))[","] == value


def test_tables_without_names(save):
    bare = "\n".join(CLEAN.splitlines()[1:])
    data = load(save(bare), label=4)
    np.testing.assert_allclose(data.x, X)
    assert data.labels == LABELS and "No header" in data.notes[0]
    np.testing.assert_allclose(load(save(pd.DataFrame(X).to_csv(index=False))).x, X)
    spectra = pd.DataFrame(RNG.random((5, 12)), columns=np.arange(12) * 2.5 + 400)
    assert load(save(spectra.to_csv(index=False))).x.shape == (5, 12)


def with_column(save, name, values, place=1, **options):
    frame = FRAME.copy()
    frame.insert(place, name, values)
    return load(save(frame.to_csv(index=False)), **{"label": "kind"} | options)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ID", RNG.permutation(500)[:24]),
        ("PatientID", RNG.permutation(500)[:24]),
        ("Sample code number", RNG.permutation(500)[:24]),
        ("tube", np.arange(24) * 3 + 7),
        ("tube", RNG.permutation(24) + 100),
        ("tube", RNG.integers(10**7, 10**8, 24)),
        ("tube", [f"T{i:02}" for i in range(24)]),
    ],
)
def test_an_identifier_names_the_rows_and_is_no_feature(save, name, values):
    assert_clean(data := with_column(save, name, values))
    assert data.names == list(map(str, values)) and f"identifiers: '{name}'" in data.notes[0]
    assert name in with_column(save, name, values, keep=name).features[1]


def test_a_measurement_that_could_be_an_identifier_is_kept_with_a_note(save):
    data = with_column(save, "income", RNG.permutation(90_000)[:24])
    assert data.features[1] == "income" and "If one is an identifier" in data.notes[0]
    assert with_column(save, "lipid", RNG.integers(5, size=24)).features[1] == "lipid"


def test_data_that_look_like_litter_are_kept(save):
    assert with_column(save, "NO", RNG.integers(9, size=24)).features[1] == "NO"
    assert len(load(save("kind,a,b\nlow,1,2\nhigh,2,3\naverage,3,3\n"), "kind")) == 3
    assert len(load(save("1.5,,,\n2,3,4,5\n2.5,3,1,1\n1,2,3,3\n"))) == 4


def test_a_copy_of_the_label_is_no_feature(save):
    assert_clean(data := with_column(save, "code", [5, 2, 9] * 8))
    assert "copies of the label: 'code'" in data.notes[0]


def test_groups_and_repeated_names(save):
    subjects = [f"s{i // 2:02}" for i in range(24)]
    for name, options in (("who", {"group": "WHO"}), ("subject", {}), ("who", {"id": "who"})):
        data = with_column(save, name, subjects, **options)
        assert data.groups.tolist() == [i // 2 for i in range(24)] and data.x.shape == X.shape
    assert data.names[:3] == ["s00", "s00 (2)", "s01"]
    with pytest.raises(DataError, match="line 25, column 'who' is empty"):
        with_column(save, "who", [*subjects[:-1], ""], group="who")


def test_copies_of_a_row_share_a_group(save):
    data = load(save(text([*ROWS, ROWS[3]])), "kind")
    assert data.groups[3] == data.groups[-1] and len(set(data.groups)) == 24


def test_labels(save):
    def classes(labels, **options):
        data = with_column(save, "y", labels * (24 // len(labels)), label="y", **options)
        return data.classes, len(data)

    assert classes(["1", "1.0", "10", "2.00"]) == (["1", "2.00", "10"], 24)
    assert classes(["NA", "EU", "None"]) == (["EU", "NA", "None"], 24)
    assert classes(["NA", "EU", "AS"], missing="NA") == (["AS", "EU"], 16)
    assert classes(["NA", "0", "1", ""]) == (["0", "1"], 12)
    assert classes(["a", "A"], exact_labels=True) == (["A", "a"], 24)
    assert classes(["<script>", "=1+1", "50% a_b"]) == (["50% a_b", "<script>", "=1+1"], 24)
    assert classes(["0", "0.5", "1.0", "2"], classes={"well": 0, "ill": [0.5, 1]}) == (
        ["ill", "well"],
        18,
    )
    assert classes(["a", "b", "c"], classes=["A", "c"]) == (["A", "c"], 16)
    with pytest.raises(DataError, match="`classes` lists 'd'"):
        classes(["a", "b"], classes=["a", "d"])


def test_categories_missing_values_and_constants(save):
    frame = pd.DataFrame(
        {
            "sex": ["F", "m", "f ", "M", "F", "M"],
            "site": ["x", "y", "z", "x", "NA", "y"],
            "dose": ["1.5", "", "n/a", "-999", "2%", "3"],
            "arm": [1, 2, 3, 1, 2, 3],
            "flat": 7,
            "day": "03/04/2020",
        }
    )
    data = load(save(frame.to_csv(index=False)), missing=-999, categorical="arm")
    found = pd.DataFrame(data.x, columns=data.features)
    assert list(found)[:5] == ["sex=M", "site=x", "site=y", "site=z", "dose"]
    assert list(found)[5:] == ["arm=1", "arm=2", "arm=3", "flat"]
    np.testing.assert_equal(found["sex=M"].to_numpy(), [0, 1, 0, 1, 0, 1])
    np.testing.assert_equal(found["site=x"].to_numpy(), [1, 0, 0, 1, np.nan, 0])
    np.testing.assert_equal(found["dose"].to_numpy(), [1.5, np.nan, np.nan, np.nan, 2, 3])
    assert all(word in str(data.notes) for word in ("4 values are missing", "Constant", "'day'"))


def test_smiles(save):
    for path in (
        save("CCO ethanol\nClC1CC1 a ring\n\nC2CC2Cl\n", "a.smi"),
        save("SMILES\tName\nCCO\tethanol\nClC1CC1\ta ring\nC2CC2Cl\t\n", "b.smi"),
        save("canonical_smiles\nCCO\nClC1CC1\nC2CC2Cl\n"),
    ):
        found = pd.DataFrame((data := load(path)).x, columns=data.features)
        assert found["count of C"].tolist() == [2, 3, 3]
        assert found["count of Cl"].tolist() == [0, 1, 1]
        assert found["count of 1"].tolist() == [0, 2, 2]
    assert data.names[0] == "CCO"
    with pytest.raises(DataError, match=r"line 2, column 'smiles': 'C1CC' is not a SMILES"):
        load(save("CCO\nC1CC\n", "a.smi"))


def test_a_large_table_is_refused_before_it_is_read(save, monkeypatch):
    with (path := save("")).open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(DataError, match="more than 200 MB"):
        load(path)
    with pytest.raises(DataError, match="limit is 100,000"):
        load(save("a,b\n" + "1,2\n" * 150_000))
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(DataError, match="the limit for its format"):
        load(save(gzip.compress(b"1,2\n" * 1000), "small.csv.gz"))


def test_importing_load_imports_nothing_heavy():
    code = "import sys; from workflow_lib.data import load; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


TOKENS = ["1", "-2.5", "+3", "4.", ".5", "1e3", "1E-2", "007", "1.234", "-0", "", "NA", "nan", " 6"]
TOKENS += [
    "inf",
    "-Infinity",
    "NAN",
    "nan(1)",
    "1e999",
    "0x10",
    "1_000",
    "1d3",
    "e",
    "-",
    "5%",
    "٣",
]


@pytest.mark.parametrize("token", TOKENS)
def test_a_column_in_bulk_reads_as_its_cells_do_one_by_one(token, tmp_path):
    cells = ["0.25"] * 20 + [token]
    (tmp_path / "t.csv").write_text("a,b\n" + "".join(f"1,{cell}\n" for cell in cells), "utf-8")
    single = Table.of(Path("t"), {"b": np.array(cells, object)}, Reading())
    np.testing.assert_equal(read_table(tmp_path / "t.csv").parse("b"), single.parse("b"))


@pytest.mark.parametrize("seed", range(5))
def test_rows_are_split_as_the_csv_module_splits_them(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "_BLOCK", 1)
    words = ["a", "b c", "d,e", 'f"g', "h\ni", "j\n\nk", "", "é", "1.5"]
    rows = [[f"r{i}", *np.random.default_rng([seed, i]).choice(words, 3)] for i in range(150)]
    (tmp_path / "t.csv").write_text(content := text(rows), encoding="utf-8")
    table = read_table(tmp_path / "t.csv", ["kind"])
    assert list(map(list, zip(*map(table.column, range(4)), strict=True))) == rows
    reader = csv.reader(io.StringIO(content))
    assert table.lines.tolist() == [reader.line_num for _ in reader][1:]


@pytest.mark.parametrize("label", ["kind", None])
@pytest.mark.parametrize(
    "names", [("Mean", "SD", "Min", "Max"), ("Moyenne", "Écart", "Bas", "Haut")]
)
def test_summary_rows_are_skipped_by_name_or_by_value(save, names, label):
    figures = np.round([X.mean(0), X.std(0, ddof=1), X.min(0), X.max(0)], 2).tolist()
    rows = ROWS + [[*values, name] for name, values in zip(names, figures, strict=True)]
    for order in ([0, 1, 2, 3], [3, 0, 1, 2]):
        content = text([[row[i] for i in order] for row in rows], [HEADER[i] for i in order])
        data = load(save(content), label, features=HEADER[:3])
        np.testing.assert_allclose(data.x, X)


def test_a_person_called_max_is_no_summary(save):
    assert len(load(save("name,a,b\nAda,1,2\nBo,2,5\nMax,3,3\n"))) == 3


@pytest.mark.parametrize("place", [0, 1])
def test_large_whole_measurements_are_kept(save, place):
    for values in (RNG.integers(150_000, 450_000, 24), np.sort(RNG.integers(20_000, 90_000, 24))):
        assert with_column(save, "platelets", values, place).features[place] == "platelets"


def test_a_table_of_quoted_words_without_a_header(save):
    words = RNG.choice(["'low'", "'high'", "'0-2'"], (40, 4))
    rows = [",".join([*row, ("'-1'", "'1'")[i % 2]]) for i, row in enumerate(words)]
    data = load(save("\n".join(rows)), 5)
    assert len(data) == 40 and data.classes == ["-1", "1"] and "No header" in data.notes[0]
    assert data.columns[0].levels == ("0-2", "high", "low")
    assert len(load(save("\n".join(["a,b,c,d,e", *rows])))) == 40


def test_codes_that_mix_numbers_and_words_are_left_out(save):
    tickets = [f"PC {17590 + i}" if i % 4 == 0 else str(113_800 + 37 * i) for i in range(24)]
    assert_clean(with_column(save, "ticket", tickets))


def test_arff(save):
    head = "% a remark\n@RELATION r\n@attribute größe REAL\n@ATTRIBUTE 'b' numeric\n"
    head += "@attribute c\treal\n@attribute kind {ant,bee,café}\n\n@DATA\n"
    assert_clean(load(save(head + CLEAN.partition("\n")[2] + "%\n", "a.arff"), "kind"))
    coded = "@attribute a {1,2,3}\n@attribute b real\n@data\n1,?\n2,0.5\n3,1\n"
    assert load(save(coded, "a.arff")).features == ["a=1", "a=2", "a=3", "b"]


def test_classes_that_yaml_read_as_truth_values(save):
    answers = ["Yes", "no", "maybe"] * 8
    data = with_column(save, "y", answers, label="y", classes=[True, False])
    assert data.classes == ["no", "Yes"] and len(data) == 16
    data = with_column(
        save, "y", answers, label="y", classes={"ill": True, "well": [False, "maybe"]}
    )
    assert data.labels == ["ill", "well", "well"] * 8
    with pytest.raises(DataError, match="put quotes around yes, no"):
        load(save(CLEAN), "kind", classes=[True, False])
