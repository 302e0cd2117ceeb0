"""A file as people save it gives the clean file's result, or a message with the option that settles it."""

import csv
import datetime
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daskresample.cli.files import numbers, table, text, workbook
from daskresample.cli.files.formats import READERS

CARS = pd.DataFrame(
    {
        "mpg": [18.5, 15.25, 31.0, 24.5, 27.75, 16.0, 33.5, 21.0, 29.5, 19.25],
        "weight": [3504, 3693, 1950, 2430, 2130, 4341, 1835, 2875, 2220, 3302],
        "région": ["é, s", "n", "n", "é, s", "n", "é, s", "n", "é, s", "é, s", "n"],
    }
)
CLEAN = CARS.to_csv(index=False, lineterminator="\n")
GERMAN = CARS.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")
NOTED = CARS.assign(id=list("abcdefghij")).to_csv(index=False, lineterminator="\n", sep="\t")
BY_R = {"index_label": False, "quoting": csv.QUOTE_NONNUMERIC}
NAMED = CARS.rename(index=str)
CV = "cv cars.csv --target mpg --cv loo"


def loocv_by_hand(frame=CARS):
    X, y = np.column_stack([np.ones(len(frame)), frame["weight"], frame["région"] == "n"]), frame["mpg"].to_numpy()
    fits = [np.linalg.lstsq(np.delete(X, i, 0), np.delete(y, i))[0] for i in range(len(y))]
    return pytest.approx(np.mean((y - np.sum(X * fits, axis=1)) ** 2))


def grouped(mark, **options):
    return CARS.assign(weight=[f"{w:,}".replace(",", mark) for w in CARS["weight"]]).to_csv(index=False, **options)


def save(content):
    Path("cars.csv").write_bytes(content if isinstance(content, bytes) else content.encode())


SAME = {
    "clean": CLEAN,
    "comments with commas": "# made by hand, on Monday, in a hurry\n# columns: mpg, weight, région, and no more\n"
    + CLEAN,
    "a comment between rows": CLEAN.replace("\n31.0", "\n# checked, twice\n31.0"),
    "full-width digits": CLEAN.replace("3504", "\uff13\uff15\uff10\uff14"),
    "typographic signs": CARS.assign(weight=[f"\u2013{w}" for w in CARS["weight"]]).to_csv(index=False),
    "byte-order mark": "\ufeff" + CLEAN,
    "unicode text": NOTED.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "write.table": NAMED.to_csv(sep=" ", **BY_R),
    "write.table with commas": NAMED.to_csv(**BY_R),
    "a long cell": NOTED.replace("\ta\n", "\t" + "word " * 28_000 + "\n"),
    "a value of two lines": NOTED.replace("\tb\n", '\t"b\nb"\n'),
    "a quote inside a value": NOTED.replace("\tb\n", '\t5" b\n'),
    "addresses whose lines have as many commas as a row": CARS.assign(
        id=[f"{n} Main St\nFlat 2, Hill, York, UK" for n in range(10)]
    ).to_csv(index=False),
    "labels that differ by a space before a quote": CARS.replace({"é, s": 'a, "b"', "n": 'a,"b"'}).to_csv(index=False),
    "labels that differ by spaces, from write.table": NAMED.replace({"é, s": "1  2", "n": "1 2"})
    .assign(région=lambda cars: "size " + cars["région"])
    .to_csv(sep=" ", **BY_R),
    "spaces before quotes": CLEAN.replace(',"', ', "'),
    "spaces after quotes": CARS.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('",', '" ,').replace('"\n', '" \n'),
    "commas in the names, and decimal commas": CARS[["weight", "région", "mpg"]]
    .replace({"é, s": "s"})
    .rename(columns={"weight": "weight, lb"})
    .to_csv(index=False, sep=";", decimal=","),
    "curly apostrophes in thousands": grouped("\u2019"),
    "an invisible space in a name": CLEAN.replace("mpg", "mpg\u200b"),
    "no last line end": CLEAN.rstrip(),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CARS.to_csv(index=False, sep="\t"),
    "bars": CARS.to_csv(index=False, sep="|"),
    "decimal commas": GERMAN,
    "quoted decimal commas": CARS.to_csv(index=False, decimal=","),
    "spaces in thousands": grouped("\u202f", sep=";", decimal=","),
    "all quoted": CARS.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces after separators": GERMAN.replace(";", "; "),
    "title": "Fuel use in mpg, 1970; by weight\n\n" + GERMAN,
    "title that is the target": "mpg,,\n,,\n" + CLEAN,
    "export details": "Target,mpg\nDate,2024-01-02\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "separator at each end": CLEAN.replace("\n", ",\n"),
    "separator at each end but the header's": CLEAN.replace("\n", ",\n").replace("région,", "région"),
    "names in capitals": CLEAN.replace("mpg,weight", " MPG ,Weight "),
    "mixed accents and spaces": CLEAN.replace("é, s", "e\u0301,\u00a0s ", 2),
    "row numbers": CARS.to_csv(),
    "identifier": CARS.assign(car_id=[9, 4, 7, 1, 12, 30, 2, 5, 8, 6]).to_csv(index=False),
    "empty column": CARS.assign(notes="").to_csv(index=False),
}

# The file, what the message must say, and the options that then give the clean result.
SETTLED = {
    "windows encoding": (CLEAN.encode("cp1252"), "text in UTF-8", "--encoding cp1252"),
    "stray quotes around rows": (
        NOTED.replace("\tb\n", '\t"b\n').replace("\tf\n", '\tf"\n'),
        "opens in line 3 and closes in line 7",
        "--no-quotes",
    ),
    "text after a quote": (NOTED.replace("\tb\n", '\t"b" c\n'), "from line 3", "--no-quotes"),
    "thousands commas": (grouped(","), "'3,504' in line 2 of 'weight'", "--decimal ."),
    "thousands points": (grouped(".", sep=";", decimal=","), "'3.504' in line 2", "--decimal ,"),
    "thousands points among commas": (grouped(".", decimal=","), "'3.504' in line 2", "--decimal ,"),
    "spaces between fields": (CARS.to_csv(index=False, sep=" "), "must name a column", "--sep space"),
    "units": (CLEAN.replace("\n", "\nmi/gal,lb,-\n", 1), "in line 2", "--skip-units"),
    "full row above the header": ("a,b,c\n" + CLEAN, "line 2 is the header", "--skip-rows 1"),
    "note below": (CLEAN + "Source: StatLib\n", "1 in line 12", "--skip-footer 1"),
    "totals": (CLEAN + f"{CARS['mpg'].sum()},{CARS['weight'].sum()},n\n", "totals in line 12", "--skip-footer 1"),
    "two notes in full rows": (CLEAN + "Source: StatLib,,\nIn 1983,,\n", "--skip-footer 2", "--skip-footer 2"),
    "totals above a note in a column of text": (
        CLEAN + "236.25,28280,n\n,,From StatLib\n",
        "totals in line 12. Pass --skip-footer 2",
        "--skip-footer 2",
    ),
    "averages": (CLEAN + "23.6,2828,Average\n", "totals in line 12", "--skip-footer 1"),
    "question mark": (CLEAN + "20,?,n\n", "1 of 11 rows with a value missing in 'weight'", "--drop-missing"),
    "missing label": (CLEAN + "20,3000,NA\n", "the first in line 12", "--drop-missing"),
    "stray word": (CLEAN + "20,heavy,n\n", "'heavy' in line 12 of 'weight'", "--na heavy --drop-missing"),
    "NA as a label": (CLEAN.replace(",n\n", ",NA\n"), "missing in 'région'", "--not-na NA"),
    "repeated name": (CARS.assign(a=1, b=2).to_csv(index=False).replace("a,b", "a,a"), "2 columns", "--exclude a"),
}

REFUSED = {
    "stray quotes, and a value of two lines": (
        NOTED.replace("\tb\n", '\t"b\nb"\n').replace("\td\n", '\t"d\n').replace("\th\n", '\th"\n'),
        "opens in line 6 and closes in line 10",
    ),
    "stray quotes in rows of text": ('mpg,kind\nlow,"a\nhigh,b"\nlow,a\n', "opens in line 2 and closes in line 3"),
    "short row": (CLEAN.replace("15.25,3693,n", "15.25,n"), "2 in line 3, where 3"),
    "unquoted decimal comma": (CLEAN.replace("15.25", "15,25"), "4 in line 3, where 3"),
    "shift into an empty field": (CLEAN + "20,5,3000,\n", "4 in line 12"),
    "header one short": (CARS.to_csv(index_label=False), "Name every column"),
    "open quote": (CLEAN + '20,3000,"n\n21,3100,n\n', "line 12"),
    "two decimal marks": (GERMAN.replace("15,25", "15.25"), "one decimal mark"),
    "currency": (CARS.assign(weight="$" + CARS["weight"].astype(str)).to_csv(index=False), "--categorical"),
    "units in cells": (CARS.assign(weight=CARS["weight"].astype(str) + " lb").to_csv(index=False), "'3504 lb'"),
    "currency code": (CARS.assign(weight=CARS["weight"].map("CHF {:.2f}".format)).to_csv(index=False), "'CHF 3504.00'"),
    "currency of a country": (CARS.assign(weight=CARS["weight"].map("R$ {}".format)).to_csv(index=False), "'R$ 3504'"),
    "square metres": (CARS.assign(weight=CARS["weight"].map("{} m2".format)).to_csv(index=False), "'3504 m2'"),
    "mostly a word": (CLEAN + "20,unknown,n\n" * 30, "'unknown' in line 12 of 'weight', and 29 more"),
    "header again": (CLEAN + CLEAN, "line 12"),
    "other digits": (CLEAN.replace("3693", "\u0663\u0666"), "line 3 of 'weight'"),
    "infinity": (CLEAN.replace("3693", "1e999"), "finite"),
    "no header": (CARS[["mpg", "weight"]].to_csv(index=False, header=False), "lack a header"),
    "no rows": ("mpg,weight\n", "rows below its header"),
    "nothing": ("", "no text"),
    "short row below a value of two lines": (NOTED.replace("\tb\n", '\t"b\nb"\n') + "1\t2\n", "2 in line 13"),
    "many short rows": (CLEAN + "\n" + "1,2\n" * 500, "2 in line 13, where 3"),
    "value past the header": (CLEAN.replace("\n", ",\n").replace("région,", "région") + "1,2,n,4\n", "4 in line 12"),
    "no row names, as they repeat": ('mpg;weight\n"1";2;3\n"1";5;6\n', "Name every column"),
}


@pytest.mark.parametrize("name", SAME)
def test_same_result(cli, name):
    save(SAME[name])
    assert cli.json(CV)["estimate"] == loocv_by_hand()


@pytest.mark.parametrize("name", SETTLED)
def test_the_message_names_the_option_that_settles_it(cli, name):
    content, cause, options = SETTLED[name]
    save(content)
    message = cli.refusal(CV)
    assert cause in message
    assert options.split()[0] in message
    assert cli.json(f"{CV} {options}")["estimate"] == loocv_by_hand()


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_cause(cli, name):
    save(REFUSED[name][0])
    assert REFUSED[name][1] in cli.refusal(CV)


@pytest.mark.parametrize(
    ("content", "line", "warning"),
    [
        (CLEAN + "20,-999.0,n\n", f"{CV} --na -999 --drop-missing", "Left out 1 of 11 rows"),
        (SAME["identifier"], CV, "Left out 'car_id'"),
        (SAME["title"], CV, "Took line 3 as the header"),
        ("mpg\n1\n\n3\n7\n", "bootstrap cars.csv --column mpg --resamples 9", "Left out 1 empty line"),
        (CLEAN, "cv Auto.csv --target mpg", "Left out 'name'"),
        ("x,mpg\n" + "".join(f"{i},{i % 3}\n" for i in range(20)), CV, "'x' is a feature, but"),
    ],
)
def test_nothing_is_left_out_in_silence(cli, content, line, warning):
    save(content)
    result = cli(line)
    assert result.exit_code == 0
    assert warning in result.stderr


@pytest.mark.parametrize(
    ("content", "options", "mean"),
    [("x,y\n1.234,1\n2.346,1\n", "", 1.79), ("x\n1,5\n2,5\n", "--sep ;", 2), ("x;y\n0.125;1\n1.375;2\n", "", 0.75)],
)
def test_decimals_that_look_like_something_else(cli, content, options, mean):
    save(content)
    assert cli.json(f"bootstrap cars.csv --column x --resamples 9 {options}")["estimate"] == pytest.approx(mean)


@given(st.lists(st.floats(-1e12, 1e12), min_size=1), st.sampled_from(["{!r}", "{:,}", "{:.17e}"]), st.booleans())
def test_written_numbers_come_back_exactly(values, form, comma):
    swap = str.maketrans(",.", ".," if comma else ",.")
    written = pd.Series([form.format(value).translate(swap) for value in values], dtype="string[pyarrow]")
    assert numbers.fits(written, ".,"[comma]).all()
    assert numbers.parse(written, ".,"[comma]).tolist() == values


@pytest.mark.parametrize("suffix", READERS)
def test_every_format(cli, suffix):
    path = Path("cars" + suffix.upper())
    line = f"cv {path} --target mpg --cv loo"
    with path.open("wb") as file:
        CARS.to_excel(file, index=False, startrow=2, startcol=1) if "xl" in suffix else CARS.to_parquet(file)
    assert cli.json(line)["estimate"] == loocv_by_hand()
    assert "--sep does not apply" in cli.refusal(f"{line} --sep ;")
    path.write_bytes(path.read_bytes()[:-40])
    assert "must be" in cli.refusal(line)


def test_several_sheets(cli):
    with pd.ExcelWriter("cars.xlsx") as book:
        pd.DataFrame({"note": ["from StatLib"]}).to_excel(book, sheet_name="About", index=False)
        CARS[:8].to_excel(book, sheet_name="Old", index=False)
        CARS.assign(extra=CARS["mpg"]).to_excel(book, sheet_name="New", index=False)
    line = "cv cars.xlsx --cv loo --features weight,région --target"
    assert "--sheet with one of 'About', 'Old', 'New'" in cli.refusal(line, "mpg")
    assert "which it lacks" in cli.refusal(line, "mpg", "--sheet", "Newer")
    assert cli.json(line, "mpg", "--sheet", "old")["estimate"] == loocv_by_hand(CARS[:8])
    assert cli.json(line, "extra")["estimate"] == loocv_by_hand()


def test_parquet_types(cli):
    CARS.assign(
        mpg=[Decimal(str(value)) for value in CARS["mpg"]],
        région=pd.Categorical((CARS["région"] == "n") * 7),
        north=CARS["région"] == "n",
        day=datetime.date(2024, 1, 2),
        gap=pd.array([None, *range(9)], dtype="Int64"),
        nested=[[1, 2]] * 10,
        owner=2**60 + np.arange(10) // 2,
    ).to_parquet("cars.parquet")
    line = "cv cars.parquet --target mpg --cv loo --features"
    for features in ("weight,région", "weight,north,day"):
        assert cli.json(line, features)["estimate"] == loocv_by_hand()
    assert "the first in row 1" in cli.refusal(line, "gap")
    assert "lists" in cli.refusal(line, "nested")
    assert cli.json(line, "weight", "--groups", "owner")["run"]["draws"] == 5


def test_limits(cli, monkeypatch):
    save(CLEAN)
    CARS.to_parquet("cars.parquet")
    CARS.to_excel("cars.xlsx", index=False)
    monkeypatch.setattr(table, "MAX_CELLS", 29)
    for suffix in ("csv", "parquet", "xlsx"):
        assert "at most 29 cells" in cli.refusal(f"cv cars.{suffix} --target mpg")
    monkeypatch.setattr(text, "MAX_BYTES", 99)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 99)
    for suffix in ("csv", "xlsx"):
        assert "at most 99 bytes" in cli.refusal(f"cv cars.{suffix} --target mpg")


def test_too_many_cells_are_refused_before_parsing(cli):
    save("mpg" + "," * 999 + "\n" + ("," * 999 + "\n") * 51_000)
    assert "at most 50,000,000 cells" in cli.refusal(CV)


def test_too_many_levels(cli):
    pd.DataFrame({"y": np.arange(3003) % 7, "town": [f"town {i // 3}" for i in range(3003)]}).to_csv(
        "t.csv", index=False
    )
    assert "at most 1,000 levels. Got 1,001 in 'town'" in cli.refusal("cv t.csv --target y")


def test_files_joined_end_to_end_are_refused(cli, auto):
    with open("Auto.csv", "a") as file:
        auto.to_csv(file, index=False)
    assert "header again in line 394" in cli.refusal("cv Auto.csv --target origin --features name --model lda")


def test_a_group_written_as_70_and_as_70_point_0_is_one_group(cli, auto):
    auto.assign(g=[f"{year}{'.0' * (i % 2)}" for i, year in enumerate(auto["year"])]).to_csv("g.csv", index=False)
    assert cli.json("cv g.csv --target mpg --features weight --groups g --cv loo")["run"]["draws"] == 13


def test_dates_with_points_are_text(cli, auto):
    auto.assign(day=[f"0{i % 3 + 1}.01.2020" for i in range(len(auto))]).to_csv("days.csv", index=False)
    assert "day (3 levels)" in cli("cv days.csv --target mpg --features day").stdout


def test_labels_that_differ_by_a_sign_are_no_slip(cli):
    save(CARS.assign(région=["A+", "A-", "A", "<5", ">5"] * 2).to_csv(index=False))
    assert cli(CV).stderr == ""


@pytest.mark.parametrize("separator", ["§", " "])
def test_a_given_separator(cli, separator):
    save(CARS.to_csv(index=False, sep=separator).replace(" 3", "   3"))
    assert cli.json(CV, "--sep", separator)["estimate"] == loocv_by_hand()


def test_quotes_around_what_looks_like_rows_can_be_meant(cli):
    save(SETTLED["stray quotes around rows"][0])
    assert cli.json(CV, "--quotes")["run"]["draws"] == 6


@pytest.mark.parametrize(
    ("text", "options"), [('note\nab\n"c\nd"\nefg\n', ""), ('kind note\nx ab\ny "c\nd e"\nz efg\n', "--sep space")]
)
def test_lines_of_text_in_quotes_need_a_choice(cli, text, options):
    Path("notes.csv").write_text(text)
    line = f"bootstrap notes.csv --column note --statistic builtins:len --resamples 5 {options}"
    assert "opens in line 3 and closes in line 4" in cli.refusal(line)
    assert [cli.json(line, *more)["estimate"] for more in (["--quotes"], ["--no-quotes"])] == [3, 4]


def test_stray_quotes_in_one_column_of_numbers_are_refused(cli):
    Path("x.csv").write_text('x\n1\n"2\n3"\n4\n')
    assert "opens in line 3 and closes in line 4" in cli.refusal("bootstrap x.csv --column x")


def test_a_stored_index_is_no_feature_unless_it_is_named(cli):
    CARS.set_axis(pd.Index(CARS["mpg"] * 2, name="twice")).to_parquet("cars.parquet")
    assert cli.json("cv cars.parquet --target mpg --cv loo")["estimate"] == loocv_by_hand()
    assert cli.json("cv cars.parquet --target mpg --cv loo --features twice")["estimate"] == pytest.approx(0)
    assert "Left out 'twice', the stored index" in cli("cv cars.parquet --target mpg").stderr
    CARS[::-1].sort_values("mpg").to_parquet("cars.parquet")
    assert cli("cv cars.parquet --target mpg").stderr == ""


def test_a_folder_of_parquet_parts(cli, auto):
    import dask.dataframe as dd

    dd.from_pandas(auto.reset_index(drop=True), 12).to_parquet("parts", compute_kwargs={"scheduler": "sync"})
    assert cli.json("cv parts --target mpg")["estimate"] == cli.json("cv Auto.csv --target mpg")["estimate"]
    CARS.assign(région=CARS["région"].str[-1]).to_parquet("by_region", partition_cols=["région"])
    assert cli.json("cv by_region --target mpg --cv loo")["estimate"] == loocv_by_hand()
    assert "parts of one Parquet table" in cli.refusal("cv . --target mpg")


def rewritten(changes):
    with zipfile.ZipFile("cars.xlsx") as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile("cars.xlsx", "w") as archive:
        for name, xml in members.items():
            for old, new in changes.items():
                xml = xml.replace(old, new)
            archive.writestr(name, xml)
    assert all(old in "".join(members.values()) for old in changes)


STRICT = {
    "schemas.openxmlformats.org/spreadsheetml/2006/main": "purl.oclc.org/ooxml/spreadsheetml/main",
    "schemas.openxmlformats.org/officeDocument/2006/relationships": "purl.oclc.org/ooxml/officeDocument/relationships",
}
SHEET = "cv cars.xlsx --target mpg --cv loo"


@pytest.mark.parametrize("changes", [STRICT, {"</fills>": "<fill/></fills>"}])
def test_workbooks_of_other_programs(cli, changes):
    CARS.to_excel("cars.xlsx", index=False)
    rewritten(changes)
    assert cli.json(SHEET)["estimate"] == loocv_by_hand()


def edited(cells, merged=()):
    CARS.to_excel("cars.xlsx", index=False, startrow=1)
    book = openpyxl.load_workbook("cars.xlsx")
    for place, value in cells.items():
        book.active[place] = value
    for span in merged:
        book.active.merge_cells(span)
    book.save("cars.xlsx")


def test_merged_cells_and_notes_beside_the_table(cli):
    edited({"A1": "mpg by weight", "E4": "checked"}, ["A1:C1", "C4:C5", "C10:C11"])
    assert cli.json(SHEET)["estimate"] == loocv_by_hand()
    assert "cells to the right of 'région'" in cli(SHEET).stderr


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"B5": "#DIV/0!"}, "row 5. The workbook's errors (#DIV/0!)"),
        ({"B5": "=B4+1"}, "formulas with no stored value"),
        ({"XFD1048576": 1}, "at most 50,000,000 cells"),
    ],
)
def test_cells_that_cannot_be_read_are_explained(cli, cells, cause):
    edited(cells)
    assert cause in cli.refusal(SHEET)


@pytest.mark.parametrize("slip", ["N", "n.", "\uff4e", "'n'", "n\0"])
def test_labels_that_nearly_agree_need_a_choice(cli, slip):
    save(CLEAN.replace(",n\n", f",{slip}\n", 1))
    assert "--similar-labels merge" in cli.refusal(CV)
    assert cli.json(CV, "--similar-labels", "merge")["estimate"] == loocv_by_hand()
    assert "région (3 levels)" in cli(CV, "--similar-labels", "keep").output


def test_a_spreadsheet_error_is_a_missing_value(cli):
    save(CLEAN + "20,#DIV/0!,n\n")
    assert cli.json(CV, "--drop-missing")["estimate"] == loocv_by_hand()


def test_a_delta_table_is_refused(cli):
    Path("cars/_delta_log").mkdir(parents=True)
    CARS.to_parquet("cars/part-0.parquet")
    assert "Delta table" in cli.refusal("cv cars --target mpg")


@pytest.mark.parametrize(
    ("options", "task"),
    [
        ("", "2 classes"),
        ("--model knn", "2 classes"),
        ("--model linear", "a number"),
        ("--model knn --metric mse", "a number"),
    ],
)
def test_a_target_of_0_and_1_holds_classes(cli, options, task):
    save(CARS.assign(mpg=[0, 1] * 5).to_csv(index=False))
    assert f"mpg ({task})" in cli(f"{CV} {options}").output


def test_an_identifier_that_repeats_needs_a_role(cli):
    save(CARS.assign(owner_id=[1, 1, 2, 2, 3, 3, 4, 4, 5, 5]).to_csv(index=False))
    assert "--groups" in cli.refusal(CV)
    assert cli.json(CV, "--exclude", "owner_id")["estimate"] == loocv_by_hand()


def test_totals_above_a_skipped_note_are_found(cli):
    save(CLEAN + "236.25,28280,n\nSource: StatLib\n")
    assert "totals in line 12. Pass --skip-footer 2" in cli.refusal(CV, "--skip-footer", 1)
    assert cli.json(CV, "--skip-footer", 2)["estimate"] == loocv_by_hand()


@pytest.mark.parametrize(("label", "slip"), [("Côte d'Or", "Côte d\u2019Or"), ("a 1-2", "a 1\u20132")])
def test_a_word_processors_marks_make_no_new_label(cli, label, slip):
    save(CLEAN.replace(",n\n", f",{slip}\n", 1).replace(",n\n", f",{label}\n"))
    assert "--similar-labels merge" in cli.refusal(CV)
    assert cli.json(CV, "--similar-labels", "merge")["estimate"] == loocv_by_hand()


@pytest.mark.parametrize(
    ("content", "options"),
    [(CLEAN + "20,3000,-999.0\n", "--na -999"), (GERMAN + "-99,50;3000;n\n", "--na -99,5")],
    ids=["label", "decimal comma"],
)
def test_a_code_for_a_missing_value_is_found_however_it_is_written(cli, content, options):
    save(content)
    assert cli.json(f"{CV} {options} --drop-missing --categorical région")["estimate"] == loocv_by_hand()


def test_an_index_that_is_stored_as_a_range_can_be_named(cli):
    CARS.set_axis(pd.RangeIndex(1970, 1990, 2, name="year")).to_parquet("cars.parquet")
    assert cli.json("bootstrap cars.parquet --column year --resamples 9")["estimate"] == 1979
    assert cli.json("cv cars.parquet --target mpg --cv loo")["estimate"] == loocv_by_hand()


def test_nothing_is_written_among_a_folders_parts(cli):
    Path("cars").mkdir()
    CARS.to_parquet("cars/part-0.parquet")
    for option, path in (("--report", "cars/out.html"), ("--checkpoint", "cars/kept")):
        assert "among its parts" in cli.refusal("cv cars --target mpg", option, path)
    assert [path.name for path in Path("cars").iterdir()] == ["part-0.parquet"]


def test_a_named_column_with_a_comma_does_not_make_that_the_separator(cli):
    save("Lengths, by hand\nx, m;y\n1,5;1\n2,5;1\n")
    assert cli.json("bootstrap cars.csv --resamples 9 --column", "x, m")["estimate"] == 2
