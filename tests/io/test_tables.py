"""Tables as people save them give the numbers of the clean file, or an error that names the cause."""

import csv
import io
import pickle
import re
import sys

import numpy as np
import openpyxl
import pytest

import outvote as ov
from outvote.io.formats import bulk, delimited, irregular

POINTS = np.array([[1.5, -2000.25], [3.0, 4.125], [-512345.75, 6.5], [7.25, 8.0]])
CLEAN = "x,y\n1.5,-2000.25\n3,4.125\n-512345.75,6.5\n7.25,8\n"
BODY = CLEAN[4:]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
NAMED = (
    'Höhe €,Y (m),id,X (m)\n"kerb, left",-2000.25,7,1.5\npost,4.125,8,3\n"two\nlines",6.5,9,-512345.75\n,8,10,7.25\n'
)


def read(tmp_path, content, name="points.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return ov.io.read_table(tmp_path / name)


MARKED = ["#1", "P2", "% fat", "//4"]
SPELLINGS = {
    "clean": CLEAN,
    "no header": BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "  " + CLEAN.replace(",", "     ").replace("\n", " \n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas, no header": GERMAN[4:],
    "decimal commas between spaces": "1,5 -2000,25\n3,0 4,125\n-512345,75 6,5\n7,25 8,0\n",
    "decimal commas between spaces, some whole": GERMAN.replace(";", " "),
    "quoted decimal commas": "\n".join(f'"{line}"'.replace(";", '","') for line in GERMAN.split()),
    "thousands": GERMAN.replace("2000", "2.000").replace("512345", "512.345"),
    "thousands in quotes": CLEAN.replace("-2000.25", '"-2,000.25"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "typographic minus among words": "name,x,y\n" + "".join(f"kerb,{row}\n".replace("-", "−") for row in BODY.split()),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "byte-order mark, no header": BODY.encode("utf-8-sig"),
    "utf-16": NAMED.encode("utf-16"),
    "windows-1252": NAMED.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Survey 12, north field\n\n" + CLEAN,
    "title, no header": "Survey of 2024\n" + BODY.replace(",", " "),
    "count above": "4\n" + BODY.replace(",", " "),
    "details above": "Date,2024\nScale,0.5\n\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\nm,m\n"),
    "comments": '# made in 2024, by "us\n' + CLEAN.replace("3,4.125", "# 9,9\n3,4.125 # checked") + "// end\n",
    "comment among names": "name,x,y\n" + "".join(f"p,{row}\n# q,9,9\n" for row in BODY.split()),
    "header in a comment": "# y x\n" + "".join(f"{y} {x}\n" for x, y in POINTS),
    "empty rows": CLEAN.replace("\n3", "\n\n  \n,\n3") + ",\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "total": "name,x,y\n" + "".join(f"p,{row}\n" for row in BODY.split()) + "Total,1,2\n",
    "footer": CLEAN + "End of the export\n",
    "repeated header": CLEAN.replace("\n3", "\nx,y\n3"),
    "text, units and another order": NAMED,
    "row numbers": ",a,b\n" + "".join(f"{index},{row}\n" for index, row in enumerate(BODY.split())),
    "names that begin like comments": "name,x,y\n" + "".join(map("{},{}\n".format, MARKED, BODY.split())),
    "such names, no header": "".join(map("{};{}\n".format, MARKED, GERMAN.split()[1:])),
    "only such names": "name x y\n" + "".join(f"#{n} {x} {y}\n" for n, (x, y) in enumerate(POINTS)),
    "row numbers, no header": "".join(f"{index},{row}\n" for index, row in enumerate(BODY.split(), 1)),
    "descriptions": "".join(f"P{n} {x} {y} {'old fence ' * n}\n" for n, (x, y) in enumerate(POINTS)),
    "notes on some rows": CLEAN.replace("y\n", "y,note\n").replace("8\n", "8,moved\n"),
    "units between spaces": "Y (m) X [m]\n" + "".join(f"{y} {x}\n" for x, y in POINTS),
    "surveyor's names": "Northing,Easting\n" + "".join(f"{y},{x}\n" for x, y in POINTS),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_points(tmp_path, spelling):
    (points,), quality = read(tmp_path, SPELLINGS[spelling]).inputs(ov.Line)
    np.testing.assert_array_equal(points, POINTS)
    assert quality is None


def test_the_quick_way_for_plain_files_agrees_with_the_general_one():
    random, taken = np.random.default_rng(0), 0
    for _ in range(400):
        width, delimiter, end = random.integers(1, 5), random.choice([",", "\t", " "]), random.choice(["\n", "\r\n"])
        words = ["1", "-2.5", "1.234", "234", "+.5e-3", "7.", "nan", " 8", "", "1,5", "a"]
        rows = random.choice(words[: random.integers(2, 12)], (random.integers(1, 6), width)).tolist()
        header = random.choice(["x", "Y", "z_1", "id", "NA", "inf", "x"], width + (random.random() < 0.1)).tolist()
        lines = [delimiter.join(row) for row in [header, *rows]]
        content = (random.choice(["", "", "# "]) + end.join(lines[random.integers(2) :]) + end).encode()
        if (quick := delimited._read_plain(content)) is not None:
            general, taken = irregular.read(content), taken + 1
            assert (quick.names, quick.named) == (general.names, general.named), content
            np.testing.assert_equal(quick.columns, general.columns, str(content))
            assert quick.cells() == {name: list(map(str.strip, cells)) for name, cells in general.cells().items()}
    assert taken > 80


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:.3f}", "{:.17g}", "{:.25f}", "{:+.6E}", "{:.0f}"])
def test_numbers_are_rounded_as_python_rounds_them(form):
    random = np.random.default_rng(0)
    numbers = (
        random.normal(size=20_000) * 10.0 ** np.r_[random.integers(-5, 9, 15_000), random.integers(-99, 99, 5_000)]
    )
    ties = [str(whole + step) for whole in (2**53, 2**54, 2**63, 10**19 - 9) for step in range(-8, 9)]
    odd = ["0e30", "-0.0", "5e-324", "1e999", "1e0001", "0." + "0" * 30 + "7", "0" * 25, "1e23", "4503599627370497.5"]
    words = [*map(form.format, numbers.tolist()), *ties, *odd]
    assert bulk.parse("\n".join(words).encode(), [True], ",").tobytes() == np.array(list(map(float, words))).tobytes()


@pytest.mark.parametrize(
    "line", ["1e", "1e+", ".", "-", "1..2", "1 2", "1,2", '"1', '"1"2', "na", "nano", "1-", "1\xa0"]
)
def test_the_kernel_takes_nothing_else_for_a_number(line):
    assert bulk.parse(f"1\n{line}\n".encode("latin-1"), [True], ",") is None


@pytest.mark.parametrize("form", ["{:.3f},{:.3f}", "P {:.3f} {:.2f}", "{:.6e}\t{:.6e}", "{!r};{!r}"])
def test_a_file_that_stops_within_its_last_number_is_refused(tmp_path, form):
    points = np.random.default_rng(0).uniform(100, 999, (100, 2))
    text = "\n".join(form.format(*row) for row in points.tolist())
    text = text.replace(".", ",") if ";" in form else text
    np.testing.assert_allclose(read(tmp_path, text).numbers(), points, atol=0.01)
    assert len(read(tmp_path, f"{text}\nEnd of the export")) == 100
    for kept in 2, 5:
        short = re.sub(r"\d+[.,][\de+]+$", lambda number, kept=kept: number[0][:kept], text)
        with pytest.raises(ValueError, match="cut short"):
            read(tmp_path, short)
        assert len(read(tmp_path, short + "\n")) == 100


@pytest.mark.parametrize("ending", ["csv", "npy", "mat", "ply"])
def test_numbers_share_memory_only_on_request(tmp_path, ending):
    points = np.arange(60.0).reshape(20, 3) + 0.5
    ov.io.write_table(tmp_path / f"a.{ending}", ov.io.Table(dict(zip("xyz", points.T, strict=True))))
    table = ov.io.read_table(tmp_path / f"a.{ending}")
    table.numbers()[:] = table["x"][:] = 0
    for order in [0, 1, 2], [2, 1, 0], [0, 1], [1, 2], [0, 0, 0], [1]:
        np.testing.assert_array_equal(table.numbers(["xyz"[axis] for axis in order], copy=False), points[:, order])
    assert np.shares_memory(table.numbers(copy=False), table.columns["x"]) == (ending != "mat")


def test_a_spreadsheet_may_leave_off_the_zeros_of_its_last_number(tmp_path):
    points = np.random.default_rng(0).uniform(0, 99, (100, 2)).round(2)
    assert len(read(tmp_path, "".join(f"{x:g},{y:g}\n" for x, y in points) + "1.25,7")) == 101


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "#N/A", "#DIV/0!", "-", "NaN"])
@pytest.mark.parametrize("header", ["x,y\n", ""])
def test_a_row_with_an_empty_cell_keeps_its_place(tmp_path, cell, header):
    points = read(tmp_path, header + BODY.replace("1.5", cell)).numbers()
    np.testing.assert_array_equal(points, np.where(POINTS == 1.5, np.nan, POINTS))


def test_a_short_row_between_spaces_has_no_known_cell(tmp_path):
    assert np.isnan(read(tmp_path, "1 2 3\n4 6\n7 8 9\n1 1 1\n").numbers()).all(axis=1).tolist() == [0, 1, 0, 0]


def test_a_first_point_without_numbers_is_no_title(tmp_path):
    assert len(read(tmp_path, "name,a,b\n,m,m\nA,,\nB,3,4\nC,5,6\n")) == 3
    assert read(tmp_path, "day,level\n2024-01-01,n/a\n2024-01-02,4\n").numbers("day")[:, 0].tolist() == [19723, 19724]


def test_a_last_point_without_numbers_is_no_footer(tmp_path):
    assert len(read(tmp_path, "name,x,y\nA,1,2\nB,3,4\nC,,\n")) == 3


@pytest.fixture
def small_blocks(monkeypatch):
    """A short text then takes the way of a long one."""
    monkeypatch.setattr(bulk, "BLOCK", 64)
    monkeypatch.setattr(irregular, "TAIL", 128)


def test_quoted_lines_and_a_footer_may_span_blocks(tmp_path, small_blocks):
    for count in range(40, 60):
        content = "name,x,y\n" + "".join(f'"a\n5,5\nb",{index},1.5\n' for index in range(count)) + "The end\n" * 9
        assert read(tmp_path, content)["x"].tolist() == list(range(count))


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "   "])
def test_blocks_agree_with_reading_cell_by_cell(tmp_path, monkeypatch, small_blocks, delimiter):
    random, parse, parsed = np.random.default_rng(0), bulk.parse, []
    monkeypatch.setattr(bulk, "parse", lambda *arguments: parsed.append(parse(*arguments)) or parsed[-1])
    odd = ["", "NA", "-", "nan", "#N/A", "x", "1,5", " 7 ", '"8"', "1e3", "0x10", "1_0", "#9", "−2", "a b", "+1", "inf"]
    for _ in range(30):
        rows = [[f"P{row}", *map(str, random.normal(0, 9, 2).round(2))] for row in range(80)]
        for row in random.integers(30, 80, 5):
            rows[row][random.integers(3)] = random.choice(odd)
        rows.insert(random.integers(30, 80), [["", "", ""], ["name", "x", "y"], ["# a"], ["#7", "1", "2"]][_ % 4])
        content = random.choice(["\n", "\r\n"]).join(map(delimiter.join, [["name", "x", "y"], *rows]))
        outcomes = []
        for tail in 128, 10**6:
            monkeypatch.setattr(irregular, "TAIL", tail)
            try:
                table = read(tmp_path, content.replace(".", ",") if delimiter == ";" else content)
                outcomes.append((table.columns, table.faults, table.remarks))
            except ValueError as error:
                outcomes.append(str(error))
        np.testing.assert_equal(*outcomes, content)
    assert sum(block is not None for block in parsed) > len(parsed) / 2


def test_rows_that_begin_like_comments_are_named_and_written(tmp_path):
    table = read(tmp_path, 'name,x,y,note\nA,1,2,Lot 5 # 3\n#2,3,4,"b, c"\n# C,5,6,\nD,7,8,\n')
    assert table.remarks == [
        "these lines are read as rows, though they begin like comments: 3",
        "these lines are skipped as comments: 4",
    ]
    ov.io.write_table(tmp_path / "out.csv", table)
    assert (tmp_path / "out.csv").read_text() == 'name,x,y,note\nA,1,2,Lot 5 # 3\n#2,3,4,"b, c"\nD,7,8,\n'


def test_a_short_row_keeps_its_cells(tmp_path):
    ov.io.write_table(tmp_path / "out.csv", read(tmp_path, "name x y\nA 1 2\nB 3.5\nC 5 6\nD 7 8\n"))
    assert (tmp_path / "out.csv").read_text().split()[2] == "B,3.5,"


@pytest.mark.parametrize(("delimiter", "mark"), [(";", "."), (";", ","), ("\t", "."), (" ", "."), ("|", ".")])
@pytest.mark.parametrize("step", [200, 0.25])
def test_thousands_that_look_like_decimals_are_refused(tmp_path, delimiter, mark, step):
    lines = [f"{int(x):,}{delimiter}{int(x) % 7}\n".replace(",", mark) for x in np.arange(200, 2600, step)]
    with pytest.raises(ValueError, match="'1.000' in line .* may have decimals or thousands"):
        read(tmp_path, "".join(lines)).numbers()


def test_three_decimals_throughout_are_decimals(tmp_path):
    table = read(tmp_path, "1;800.000;5.125\n2;1.200;7.250\n")
    assert table.numbers()[1].tolist() == [2, 1.2, 7.25] and "decimal mark" in table.remarks[0]
    assert read(tmp_path, "800,1\n1.200,2\n")["1"].tolist() == [800, 1.2]


@pytest.mark.parametrize("numbers", [range(101, 107), [7, 8, 12, 30, 31, 99], [201, 202, 203, 101, 102, 103]])
def test_point_numbers_are_no_coordinate(tmp_path, numbers):
    points = np.random.default_rng(0).normal(size=(6, 3))
    content = "".join(f"{number} {x} {y} {z}\n" for number, (x, y, z) in zip(numbers, points, strict=True))
    np.testing.assert_array_equal(read(tmp_path, content).inputs(ov.Plane)[0][0], points)
    np.testing.assert_array_equal(read(tmp_path, content, "a.xyz").inputs(ov.Line)[0][0], points)
    with pytest.raises(ValueError, match="may number the points.*--columns 2-4 or --columns 1-4"):
        read(tmp_path, content).inputs(ov.Line)


@pytest.mark.parametrize(
    ("name", "header"), [("a.csv", "x y z intensity\n"), ("a.csv", "x y z nx ny nz\n"), ("a.pts", ""), ("a.xyz", "")]
)
@pytest.mark.parametrize("model", [ov.Rigid, ov.Homography, ov.Affine])
def test_a_cloud_is_no_table_of_matches(tmp_path, name, header, model):
    rows = "".join(" ".join(map(str, row)) + "\n" for row in np.full((9, len(header.split()) or 4), 0.5))
    with pytest.raises(ValueError, match="is a cloud of single points"):
        read(tmp_path, header + rows, name).inputs(model)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%F;%T"],
)
def test_dates_are_the_x_of_a_regression(tmp_path, spelling):
    moments = np.datetime64("2024-01-01T18:00") + np.arange(5) * np.timedelta64(9, "D")  # 19,723 days from 1970
    rows = "".join(f"{moment.item().strftime(spelling)};{index}.5\n" for index, moment in enumerate(moments))
    days = 19_723 + 9 * np.arange(5) + 0.75 * (":" in spelling or ";" in spelling)
    for header in ["day;time;level\n"] if ";" in spelling else ["when;level\n", "when;y\n", "x;y\n", ""]:
        for model in ov.Regression, ov.Polynomial:
            (x, y), _ = read(tmp_path, header + rows).inputs(model)
            assert x[:, 0].tolist() == days.tolist() and y[1, 0] == 1.5


def test_dates_in_a_workbook_and_in_arrays(tmp_path):
    days, book = np.datetime64("1970-01-01") + np.arange(4), openpyxl.Workbook()
    for row in [["date", "y"], *zip(days.tolist(), [5, 3, 4, 1], strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    np.savez(tmp_path / "a.npz", date=days.astype("M8[ns]"), y=[5, 3, 4, 1])
    for name in "a.xlsx", "a.npz":
        assert ov.io.read_table(tmp_path / name).inputs(ov.Regression)[0][0][:, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("last", "cause"), [("03/02/2024", "may begin with the day or the month"), ("soon", "'soon' in row 3 is no date")]
)
def test_doubtful_dates_are_refused(tmp_path, last, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, f"date,y\n01/02/2024,1\n02/02/2024,2\n{last},3\n").inputs(ov.Regression)


@pytest.mark.parametrize("spelling", ["clean", "no header", "windows-1252"])
def test_a_table_can_go_to_another_process(tmp_path, spelling):
    table = read(tmp_path, SPELLINGS[spelling], "a.xyz")
    assert pickle.loads(pickle.dumps(table)).cells() == table.cells()


def test_digits_that_a_number_would_lose_stay_text(tmp_path):
    ov.io.write_table(tmp_path / "a.npz", read(tmp_path, "code,x,y\n007,1,2\n12345678901234567891,3,4\n"))
    assert np.load(tmp_path / "a.npz")["code"].tolist() == ["007", "12345678901234567891"]


def test_a_flaw_beyond_the_sample_is_found(tmp_path):
    rows = [f"{index}.5,{index % 7}" for index in range(9000)]
    rows[8000] = "8000.5,"
    assert np.flatnonzero(np.isnan(read(tmp_path, "\n".join(rows))["2"])).tolist() == [8000]
    rows[8000] = "8000.5,x"
    with pytest.raises(ValueError, match="'x' in line 8001 is not a number"):
        read(tmp_path, "\n".join(rows)).numbers()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("x,y\n", "no rows of numbers"),
        (CLEAN.replace("4.125", "about 4"), "column y of .*'about 4' in line 3 is not a number"),
        (BODY.replace("1.5", "1.5 m"), "column 1 of .*'1.5 m' in line 1"),
        ("x\ty\n1,234\t5\n2,345\t6\n", "'1,234' in line 2 may have decimals or thousands"),
        ("x;y\n1,5;1.234\n2,5;3\n", "'1.234' in line 2 may have decimals or thousands"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells, but the header has 2"),
        ("east,north\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells, but the header has 2"),
        (BODY.replace("6.5", "6,5"), "line 3 has 3 cells, but most lines have 2"),
        ('x,y,name\n1,2,a\n3,4,"b\n5,6,c\n7,8,d\n', "quote in line 3 is never closed"),
        ("x,y,x\n1,2,3\n4,5,6\n", "several columns named x"),
        ("Point ID x y\n1 2 3\n4 5 6\n", "line 1 has 4 names for 3 columns"),
        ("x\n1\n2\n", "takes 2 columns"),
        (bytes(range(256)) * 4, "no table"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "image"),
    ],
)
def test_bad_and_ambiguous_files_name_the_cause(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause) as error:
        read(tmp_path, content).inputs(ov.Line)
    assert "points.csv" in str(error.value)


def test_semicolons_make_a_comma_decimal(tmp_path):
    assert read(tmp_path, "1,234;5,678\n2,345;6,789\n").numbers().tolist() == [[1.234, 5.678], [2.345, 6.789]]


@pytest.mark.parametrize(
    ("model", "header", "columns", "expected"),
    [
        (ov.Homography, "Y2,x_1,quality,X2,y1", None, [[1, 4], [3, 0]]),
        (ov.Homography, "x1,y1,x0,y0", None, [[2, 3], [0, 1]]),
        (ov.Homography, "a,b,score,c,d", None, [[0, 1], [3, 4]]),
        (ov.Homography, "a,b,c,d,e", "E,1-2,c", [[4, 0], [1, 2]]),
        (ov.Rigid, "x1,x2,y1,y2,z1,z2", None, [[0, 2, 4], [1, 3, 5]]),
        (ov.Trifocal, "x3,y3,x2,y2,x1,y1", None, [[4, 5], [2, 3], [0, 1]]),
        (ov.AbsolutePose.given(np.eye(3)), "X,Y,Z,x,y", None, [[3, 4], [0, 1, 2]]),
        (ov.AbsolutePose.given(np.eye(3)), "x,y,z,u,v", None, [[3, 4], [0, 1, 2]]),
        (ov.Line, "z,y,x,nx,ny,nz", None, [[2, 1, 0]]),
        (ov.Line, "x,y,z", "x,z", [[0, 2]]),
        (ov.Cylinder.given(normals=True), "nx,ny,nz,x,y,z", None, [[3, 4, 5], [0, 1, 2]]),
        (ov.VanishingPoint, "x2,y2,x1,y1", None, [[2, 3, 0, 1]]),
        (ov.Regression, "rownames,Y,age,mass", None, [[2, 3], [1]]),
        (ov.Regression, "x,y,z", None, [[0, 1], [2]]),
        (ov.Polynomial, "y,t,x", None, [[2], [0]]),
        (ov.Ellipse, "x,y,z", None, [[0, 1]]),
        (ov.Plane, "red,z,x,y", None, [[2, 3, 1]]),
    ],
)
def test_columns_are_found(tmp_path, model, header, columns, expected):
    row = ",".join(str(index) for index in range(header.count(",") + 1))
    data, quality = read(tmp_path, f"{header}\n{row}\n{row}\n").inputs(model, columns)
    assert [array[0].tolist() for array in data] == expected
    assert (quality is not None) == ("quality" in header)


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [("x1,y1,x2,size,", None, "no column y2"), ("a,b,c,d,e", None, "offers 5"), ("a,b,c,d,e", "a,f", "no column f")],
)
def test_columns_are_never_guessed(tmp_path, header, columns, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, f"{header}\n5,4,3,2,1\n").inputs(ov.Homography, columns)


def test_a_named_column_that_counts_is_data(tmp_path):
    assert read(tmp_path, "t,a,b\n0,5,7\n1,3,9\n2,4,4\n").inputs(ov.Regression)[0][0].shape == (3, 2)


def test_an_xyz_file_begins_with_its_coordinates(tmp_path):
    assert read(tmp_path, "1 2 3 255 0 0\n", "scan.XYZ").inputs(ov.Plane)[0][0].tolist() == [[1, 2, 3]]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(GERMAN.encode("utf-16"))))
    np.testing.assert_array_equal(ov.io.read_table("-").numbers(), POINTS)


def test_a_workbook_with_notes_a_title_and_numbers_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Revision", 3])
    sheet = book.create_sheet()
    for row in [[], [None, "North field"], [None, "Name", "Y", "X"], *[[None, "p", y, str(x)] for x, y in POINTS]]:
        sheet.append(row)
    book.save(tmp_path / "Zoë's book.XLSX")
    np.testing.assert_array_equal(ov.io.read_table(tmp_path / "Zoë's book.XLSX").inputs(ov.Line)[0][0], POINTS)


def test_a_workbook_keeps_rows_of_errors_whole_numbers_and_line_numbers(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], ["id", "x", "y"], [7, 1.5, 2], ["#N/A"] * 3, [9, 3, 4], [10, 5, "six"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = ov.io.read_table(tmp_path / "a.xlsx")
    np.testing.assert_array_equal(table["x"], [1.5, np.nan, 3, 5])
    with pytest.raises(ValueError, match="'six' in line 6"):
        table["y"]
    ov.io.write_table(tmp_path / "a.csv", table)
    assert (tmp_path / "a.csv").read_text().split()[1:3] == ["7,1.5,2", "#N/A,#N/A,#N/A"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "txt", "xyz", "xlsx", "npy", "npz", "mat"])
@pytest.mark.parametrize("spelling", ["no header", "decimal commas", "windows-1252", "descriptions"])
def test_what_is_written_reads_back(tmp_path, spelling, ending):
    residuals = np.array([0.125, np.nan, 2.5, 1e-9])
    ov.io.write_table(tmp_path / f"out.{ending}", read(tmp_path, SPELLINGS[spelling]), residual=residuals)
    table = ov.io.read_table(tmp_path / f"out.{ending}")
    np.testing.assert_array_equal(table.numbers()[:, -1], residuals)
    if table.named:
        np.testing.assert_array_equal(table.inputs(ov.Line)[0][0], POINTS)


def test_cells_keep_their_spelling_and_text_is_no_formula(tmp_path):
    table = read(tmp_path, "code;label;x;@y\n007;=1+1;-1,50;2\n010;-é;+3;4\n")
    ov.io.write_table(tmp_path / "out.csv", table, residual=[0.5, 1.0], label=[0, -1])
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as stream:
        assert list(csv.reader(stream, delimiter=";")) == [
            ["code", "label", "x", "'@y", "residual", "label_2"],
            ["007", "'=1+1", "-1,50", "2", "0,5", "0"],
            ["010", "'-é", "+3", "4", "1,0", "-1"],
        ]
    ov.io.write_table(tmp_path / "out.xlsx", table)
    row = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in row] == [("007", "s"), ("=1+1", "s"), (-1.5, "n"), (2, "n")]


def test_skipped_totals_and_sheets_are_named(tmp_path):
    rows = [["name", "x", "y"], *([f"p{n}", n, 2 * n] for n in range(5000)), ["Total", 1, 2], ["Mean", 3, 4]]
    (tmp_path / "a.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    assert ov.io.read_table(tmp_path / "a.csv").remarks == ["these rows at the end are skipped: Total, Mean"]
    book = openpyxl.Workbook()
    for sheet in book.create_sheet("May"), book.create_sheet("June"):
        for row in rows[:9]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert ov.io.read_table(tmp_path / "a.xlsx").remarks == ["using the sheet May, of Sheet, May, June"]


@pytest.mark.parametrize("kind", ["<f8", ">f8", "f4", "f2", "i8", "u8", "i1"])
def test_any_number_is_spelled_as_briefly_as_python_does_and_reads_back(kind):
    column = np.random.default_rng(0).integers(0, 256, 80_000, np.uint8).view(kind).copy()
    column[:4] = [np.nan, np.inf, -np.inf, -0.0] if "f" in kind else 0
    words = list(bulk.spelled(column))
    assert np.array_equal(np.array(words, object).astype(kind), column, equal_nan=True)

    def digits(word):
        return word.partition("e")[0].replace(".", "").strip("-0")

    assert list(map(digits, words)) == [digits(str(value)) for value in column]
