import gzip

import networkx as nx
import numpy as np
import openpyxl
import pytest

from coopenv import TableProblem

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "lab,dose,yield\nZürich,0.5,1200.5\nZürich,2,-3\nNew York,0.5,0.125\nNew York,2,7\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = (("New York", "Zürich"), [[0.5], [2]], [[0.125, 7], [1200.5, -3]])
# With a prior_scale, the one large yield is not taken for an outlier.
AS_WRITTEN = {"scale": False, "prior_scale": 1.0}


def contents(problem):
    instance = problem.draw(nx.path_graph(problem.agents), None)
    means = instance.decision_sets(np.random.default_rng(0))[1]
    return problem.agents, instance.facts.arm_pool.tolist(), means.tolist()


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        (tmp_path / "t.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        return contents(
            TableProblem.read(tmp_path / "t.csv", "lab", "yield", **AS_WRITTEN, **options)
        )

    return read


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  ").replace("New York", '"New York"'),
    "decimal commas": GERMAN,
    "Excel's hint": "sep=;\n" + GERMAN,
    "quoted commas": "\n".join('"' + row.replace(";", '","') + '"' for row in GERMAN.splitlines()),
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "exponent": GERMAN.replace("1200,5", "1,2005E+03"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "brackets": CLEAN.replace("-3", "(3)"),
    "accounting": 'lab,dose,yield\nZürich,0.5,"$1,200.5"\nZürich,2, $(3)\n'
    "New York,0.5,$.125\nNew York,2,$7\n",
    "units": CLEAN.replace(",0.5,", ",0.5 mg,").replace(",2,", ",2 mg,"),
    "title": "Yield by lab, May\n\n" + GERMAN,
    "title that names columns": "lab,yield\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,\n\n"),
    "untidy header": CLEAN.replace("lab,dose,yield", " LAB , Dose,Yield\u00a0"),
    "untidy cells": CLEAN.replace("Zürich,2", " Zu\u0308rich , 2 "),
    "repeated header": CLEAN + CLEAN,
    "comment": CLEAN + "# checked\n",
    "Windows Unicode": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode("utf-8-sig")),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    assert read(FORMS[form]) == EXPECTED


def test_other_columns_may_be_ragged_or_wrapped(read):
    text = CLEAN.replace("yield", "yield,note").replace("-3", '-3,"two\nlines"')
    assert read(text, features=["dose"]) == EXPECTED


@pytest.mark.parametrize(
    ("data", "notice"),
    [(GERMAN.encode("cp1252"), "Windows-1252"), (CLEAN + "\nSource: us\n", "line 7.*note")],
    ids=["encoding", "footnote"],
)
def test_a_guess_comes_with_a_notice(read, data, notice):
    with pytest.warns(UserWarning, match=notice):
        assert read(data) == EXPECTED


def test_a_lone_dash_is_zero_only_beside_a_currency(read):
    assert read("lab,x,yield\na,1, $-  \na,2,$5\n")[2] == [[0, 5]]
    with pytest.raises(ValueError, match=r"line 2.*'-'.*skip_missing"):
        read("lab,x,yield\na,1,-\na,2,5\n")


def test_per_cent_stays_per_cent(read):
    assert read("lab,x,yield\na,1,12%\na,2,50 %\n")[2] == [[12, 50]]


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_a_number_with_two_readings_needs_evidence_or_the_option(read, cell, point, comma):
    text = f"lab;x;yield\na;1;{cell}\na;2;5\n"
    with pytest.raises(ValueError, match=f"line 2.*'{cell}'.*decimal="):
        read(text)
    assert read(text, decimal=".")[2] == read(text.replace(";2;", ";2.5;"))[2] == [[point, 5]]
    assert read(text, decimal=",")[2] == read(text.replace(";2;", ";2,5;"))[2] == [[comma, 5]]


def test_between_commas_a_point_is_decimal(read):
    assert read("lab,x,yield\na,1,1.234\na,2,5\n")[2] == [[1.234, 5]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-3", "", "line 3.*'yield' is empty.*skip_missing"),
        ("-3", "n/a", "line 3.*'n/a'.*skip_missing"),
        ("-3", "#DIV/0!", "line 3.*'#DIV/0!'.*not a number"),
        ("-3", "-3,5", "line 3.*4 cells.*header in line 1 has 3"),
        ("-3", '"-3,5"', "line 3.*'-3,5'.*line 2.*one decimal mark"),
        ("2,-3", "-3", "line 3.*2 cells"),
        ("2,-3", "2O,-3", "line 3.*'2O'.*categorical"),
        ("2,-3", "2 g,-3", "line 3.*'2 g'.*one unit"),
        ("Zürich,2", "ZÜRICH,2", "line 3.*'ZÜRICH'.*line 2.*'Zürich'"),
        ("Zürich,2", "Zürich.,2", "line 3.*Spell them alike"),
        ("Zürich,2", '"Zürich,2', "line 3.*quote"),
        ("2,7\n", "2,7\nTotal,5,1204\n", "'Total'.*line 6.*only one arm"),
        ("yield", "yield (%)", r"line 1.*Did you mean 'yield \(%\)'"),
        ("dose", "yield", "columns 2 and 3 are both called"),
        ("dose", "", "column 2 has no header"),
        (CLEAN, "lab,dose,yield\n", "no rows"),
        (CLEAN, "", "is empty"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_line_and_the_cause(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN.replace(old, new))


def test_a_misspelt_option_gets_the_nearest(read):
    with pytest.raises(ValueError, match="Did you mean 'num_arms'"):
        read(CLEAN, num_arm=2)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


ROWS = [
    ["Results"],
    [],
    [None, "Lab", "Dose", "Yield"],
    [None, "Zürich", 0.5, 1200.5],
    [None, "Zürich", "2", -3],
    [None, "New York", "0,5", 0.125],
    [None, "New York", 2, 7],
]


def test_one_workbook_can_hold_measurements_and_contexts(tmp_path):
    labs = [["lab", "height"], ["Zürich", 408], ["New York", 10]]
    path = workbook(tmp_path / "t.xlsx", notes=[["Read me"]], labs=labs, runs=ROWS)
    problem = TableProblem.read(path, "lab", "yield", contexts=path, **AS_WRITTEN)
    assert contents(problem) == EXPECTED
    facts = problem.draw(nx.path_graph(problem.agents), None).facts
    assert facts.contexts.tolist() == [[10], [408]]


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    path = workbook(tmp_path / "t.xlsx", may=[*ROWS, [None, "Zürich", 3, "?"]], june=ROWS)
    with pytest.raises(ValueError, match=r"'may', 'june'.*`sheet`"):
        TableProblem.read(path, "lab", "yield")
    with pytest.raises(ValueError, match="sheet 'may', row 8"):
        TableProblem.read(path, "lab", "yield", sheet="may")
    assert contents(TableProblem.read(path, "lab", "yield", sheet="june", **AS_WRITTEN)) == EXPECTED
