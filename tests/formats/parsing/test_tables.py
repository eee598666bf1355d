"""Tables as people save them. A meter's file stands for all."""

import gzip
import io
import zipfile
from datetime import date, time

import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowatt.formats.parsing.numbers import numbers
from shadowatt.formats.parsing.series import is_time_name
from shadowatt.formats.parsing.source_table import LazyColumn
from shadowatt.formats.parsing.tables import read_sheet
from support.readers import Files, mentions, refused, timed

CLEAN = "time,power (W)\n2025-03-13 08:00:00,1200.5\n2025-03-13 08:05:00,1300\n"
READINGS = {0: 1200.5, 300: 1300}
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", " , "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN.strip(),
    "header case": CLEAN.replace("time,power (W)", " TIME , Power [w] "),
    "empty rows": "\n" + HEADER + ",\n" + FIRST + "\n" + SECOND + ",\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": "Power of hall 1,\nDate,2025-03-14\n\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "units row": "time,power\n,kW\n" + FIRST.replace("1200.5", "1.2005") + SECOND.replace("1300", "1.3"),
    "no header": FIRST + SECOND,
    "unnamed time column": CLEAN.replace("time", ""),
    "index column": "," + HEADER + "0," + FIRST + "1," + SECOND,
    "two exports joined": HEADER + FIRST + HEADER + FIRST + SECOND,
    "unsorted": HEADER + SECOND + FIRST,
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"').replace("1300", '"1,300"'),
    "points for thousands": CLEAN.replace(",", ";").replace("1200.5", "1.200,5").replace("1300", "1.300"),
    "spaces for thousands": CLEAN.replace("1200.5", "1\u00a0200.5"),
    "exponents": CLEAN.replace("1300", "1.30E+03"),
    "units beside values": CLEAN.replace("1200.5", "1200.5 W").replace("1300", "1.3 kW"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_gives_the_readings_of_the_clean_one(files, name):
    assert files.meter(SAVED[name]) == READINGS
    assert not files.findings.warnings


def test_a_table_may_be_compressed(files):
    assert files.meter(gzip.compress(CLEAN.encode()), "meter.csv.gz") == READINGS


@settings(max_examples=40)
@given(
    st.lists(st.integers(1, 10**8), min_size=1, max_size=5),
    st.sampled_from([(",", ",."), (";", ".,"), (";", " ,"), ("\t", ".,"), ("\t", "'.")]),
    st.booleans(),
)
def test_numbers_come_back_in_any_locale(tmp_path_factory, hundredths, locale, grouped):
    separator, marks = locale
    spelled = [
        format(n / 100, "," * grouped + ".2f").translate(str.maketrans(",.", marks)) for n in hundredths
    ]
    text = (
        timed("time,W", *["{}"] * len(spelled)).replace(",", separator).format(*map('"{}"'.format, spelled))
    )
    readings = Files(tmp_path_factory.mktemp("meter")).meter(text)
    assert list(readings.values()) == [n / 100 for n in hundredths]


def test_a_mark_that_may_be_decimal_or_group_thousands_needs_the_option(files):
    text = "time;power\n2025-03-13 08:00;1,234\n"
    with refused("line 2", "'1,234'", "--decimal"):
        files.meter(text)
    assert files.meter(text, decimal="comma") == {0: 1.234}
    assert files.meter(text, decimal="point") == {0: 1234}


@pytest.mark.parametrize("extra", ["Total,2500.5", "2025-03-13 08:1", "2025-03-13 08:10,#N/A"])
def test_a_row_without_a_reading_is_set_aside_with_its_line(files, extra):
    assert files.meter(CLEAN + extra) == READINGS
    assert mentions(files.findings.warnings, "1 record set aside", "line 4")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (CLEAN.replace("1200.5", "1200,5"), "line 2 has 3 cells and the header 2"),
        (CLEAN.replace("1200.5", "about 1200"), "line 2, column 'power (W)': 'about 1200' is not a number"),
        (CLEAN.replace("1200.5", '"1200.5'), "line 2"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(files, content, message):
    with refused("meter.csv", message):
        files.meter(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_may_be_in_the_encodings_that_excel_saves(files, encoding):
    path = files.write("meter.csv", CLEAN.replace("power", "Süd").encode(encoding))
    assert read_sheet(path, is_time_name, files.findings).names == ["time", "Süd (W)"]


@pytest.mark.parametrize("footer", ["Exported on 20.03.2025 08:00", "\nExported on 20.03.2025,\nPage 1 of 1"])
def test_a_footer_is_passed_over(files, footer):
    assert files.meter(CLEAN + footer) == READINGS
    assert mentions(files.findings.notes, "below the table")
    assert not files.findings.warnings


def test_valid_utf_8_is_never_taken_for_another_encoding(files):
    path = files.write("grid.csv", timed("time,gCO₂eq/kWh", 1))
    assert read_sheet(path, is_time_name, files.findings).names == ["time", "gCO₂eq/kWh"]


def test_a_header_with_one_name_keeps_its_unit(files):
    assert files.meter(timed(",power_kw", 1, 2)) == {0: 1000, 300: 2000}


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def test_a_zip_of_one_file_is_that_file(files):
    assert files.meter(zipped({"a/meter.csv": CLEAN, "__MACOSX/a/._meter.csv": "x"}), "a.zip") == READINGS
    with refused("'a.csv', 'b.csv'", "unpack"):
        files.meter(zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "a.zip")
    with refused("a.zip", "cannot be read"):
        files.meter(CLEAN, "a.zip")


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def test_a_workbook_is_read_with_its_dates(files):
    header, day = ["Date", "Time", "Power\n(kW)"], date(2025, 3, 13)
    first, second = [day, time(8), 1.2005], [day, time(8, 5), 1.3]
    assert files.meter(workbook(a=[["Hall 1"], [], header, first, second], b=[["By"]]), "m.xlsx") == READINGS
    assert mentions(files.findings.warnings, "longest sheet", "'b'")
    assert files.meter(workbook(march=[header, first], april=[header, second]), "m.xlsx") == READINGS
    assert not files.findings.warnings
    with refused("m.xlsx", "cannot be read as a workbook"):
        files.meter(CLEAN, "m.xlsx")


def test_a_few_faulty_cells_are_set_aside_and_many_refused(files):
    def read(*cells):
        sheet = read_sheet(files.write("a.csv", timed("time,W", *cells)), is_time_name, files.findings)
        sheet = sheet.tolerant(files.findings)
        return numbers(sheet, sheet.need("W"))[sheet.sound].tolist()

    assert read(*[1] * 50, "1O", *[2] * 50) == [1] * 50 + [2] * 50
    [[record]] = [table.to_pylist() for table in files.findings.rejected]
    assert (record["position"], record["reason"]) == ("line 52", "column 'W': '1O' is not a number")
    with refused("line 3", "'1O' is not a number"):
        read(*[1, "1O"] * 50)


def test_a_few_lines_of_another_width_are_set_aside(files):
    readings = files.meter(timed("time,W", *[1] * 50, "1,5", *[2] * 50))
    assert len(readings) == 100
    assert mentions(files.findings.warnings, "line 52", "more cells")


@pytest.mark.parametrize("name", ["wide.csv", "wide.parquet"])
def test_a_table_that_is_read_by_column_gives_the_same_readings(files, monkeypatch, name):
    rows = [",".join(str(100 + row + column) for column in range(60)) for row in range(30)]
    content = timed("time," + ",".join(f"n{number}" for number in range(60)), *rows).encode()
    if name.endswith("parquet"):
        content = pandas.read_csv(io.BytesIO(content)).to_parquet()
    expected = files.meter(content, name)
    monkeypatch.setattr("shadowatt.formats.parsing.stored_tables._MOST_CELLS_AT_ONCE", 500)
    monkeypatch.setattr("shadowatt.formats.parsing.tables.BLOCK_CHARACTERS", 1000)
    assert isinstance(read_sheet(files.folder / name, is_time_name, files.findings).columns[1], LazyColumn)
    assert files.meter(content, name) == expected
