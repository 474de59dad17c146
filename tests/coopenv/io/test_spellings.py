"""Known times and numbers, in each supported spelling, give the truth or an error that helps."""

import csv
import re
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest

from coopenv.io.tables import Rules, Table, read_records, read_table

pytestmark = pytest.mark.filterwarnings("error")

DRAWS = 2
# With these, the cells may leave a doubt. The others must always be read.
DOUBTFUL_DAYS = ["%d/%m/%Y", "%m/%d/%Y", "{d}.{m}.%Y", "{m}/{d}/%Y", "%d/%m/%y", "%m/%d/%y"]
DOUBTFUL_DAYS += ["%d.%m.%y", "%y/%m/%d", "%y-%m-%d", "%d%m%Y"]
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d-%b-%y", "%A, %B {d}, %Y", "%d%b%Y"]
DAYS += ["%Y年{m}月{d}日", "%G-W%V-%u"]
CLOCKS = [" %H:%M", "T%H:%M:%S", " %I:%M:%S %p", ", {h}:%M%p", " %H:%M:%S.%f", " %H:%M:%S,000"]
ZONES = ["%z", " %Z", " GMT{offset}", " %z %Z"]
DOUBTFUL_MONTHS = ["%b-%y", "%y-%b", "%m/%y", "%m.%Y", "{m}.%Y", "%Y.{m}"]
MONTHS = ["%Y-%m", "%b %Y", "%B %Y", "%m/%Y", "%Y%m", "%YM%m", "%Y.%m"]
QUARTERS = ["%YQ{q}", "%Y Q{q}", "Q{q} %Y", "%Y-Q{q}"]


def spell(time, format):
    offset = f"{time.utcoffset().total_seconds() / 3600:+.0f}" if time.tz else ""
    unpadded = {"d": time.day, "m": time.month, "h": (time.hour - 1) % 12 + 1, "q": time.quarter}
    return time.strftime(format.format(offset=offset, **unpadded))


def some_times(rng, step, zone=None):
    """Returns a run of times, which has gaps in half of the cases."""
    start = pd.Timestamp("1995-01-01") + pd.Timedelta(days=int(rng.integers(10_000)))
    if zone:  # The clocks change about now.
        start = pd.Timestamp(start.year, rng.choice([3, 10]), 22)
    times = pd.date_range(start, periods=rng.integers(3, 60), freq=step, tz=zone)
    return times if rng.random() < 0.5 else times[np.r_[True, rng.random(len(times) - 1) < 0.7]]


def rounds(texts, **options):
    frame = pd.DataFrame({"lab": "a", "y": 0.0, "x": 0.0, "when": texts})
    records = read_records(Table.of(frame, "log"), "lab", "y", None, Rules(**options), "when")
    return records.time.cat.codes.tolist()


def is_read(rng, times, format):
    """Asserts the true order, if need be under a format that the error offers."""
    order = rng.permutation(len(times)).tolist()
    texts = [spell(times[i], format) for i in order]
    try:
        assert rounds(texts) == order, texts
    except ValueError as error:
        assert re.match(r"log, row \d+: the column 'when' holds", str(error)), error
        offers = re.findall("`time_format=(.+?)`", str(error))
        assert order in [rounds(texts, time_format=literal_eval(offer)) for offer in offers], error
        return False
    return True


@pytest.mark.parametrize("format", DAYS + DOUBTFUL_DAYS + MONTHS + DOUBTFUL_MONTHS + QUARTERS)
def test_dates_give_their_true_order_or_the_format_that_does(format):
    rng = np.random.default_rng(list(format.encode()))
    steps = (
        ["QS"] if "q" in format else ["D", "B", "7D", "MS"] if re.search("d|%u", format) else ["MS"]
    )
    read = [is_read(rng, some_times(rng, rng.choice(steps)), format) for _ in range(DRAWS)]
    assert all(read) or format in DOUBTFUL_DAYS + DOUBTFUL_MONTHS


def test_most_doubtful_days_are_read_too():
    rng = np.random.default_rng(0)
    read = [is_read(rng, some_times(rng, "D"), format) for format in DOUBTFUL_DAYS]
    assert np.mean(read) > 0.7


@pytest.mark.parametrize("zone", ["", *ZONES])
@pytest.mark.parametrize("clock", CLOCKS)
def test_clocks_and_zones_give_their_true_order(clock, zone):
    rng = np.random.default_rng(list((clock + zone).encode()))
    for place in rng.choice(
        ["Europe/Berlin", "Europe/London", "America/New_York"], DRAWS - 1
    ).tolist():
        times = some_times(rng, rng.choice(["25min", "7h", "19h"]), place if zone else None)
        assert is_read(rng, times, rng.choice(DAYS) + clock + zone)


def grouped(number, separator, mark):
    return f"{number:,.2f}".translate({ord(","): separator, ord("."): mark})


def indian(number):
    return re.sub(r"(\d)(?=(\d\d)*\d{3}\.)", r"\1,", f"{number:.2f}")


DIGITS = {
    "plain": repr,
    "exponent": "{:.9E}".format,
    "comma": lambda x: repr(x).replace(".", ","),
    "English": lambda x: grouped(x, ",", "."),
    "German": lambda x: grouped(x, ".", ","),
    "French": lambda x: grouped(x, "\u202f", ","),
    "Swiss": lambda x: grouped(x, "\u2019", "."),
    "Indian": indian,
}
# Each is a positive number and a negative one.
SIGNS = [
    ("{}", "-{}"),
    ("+{}", "\u2212{}"),
    ("{}", "({})"),
    ("{}", "{}-"),
    ("${}", "-${}"),
    ("${}", "(${})"),
    (" $ {} ", " $ ({})"),
    ("{} €", "-{} €"),
    ("₹{}", "₹-{}"),
    ("R$ {}", "-R$ {}"),
    ("CHF {}", "CHF -{}"),
    ("{}%", "({}%)"),
    ("{} kg/ha", "-{} kg/ha"),
    ("{} °C", "-{}°C"),
]


def rewards(path, texts, delimiter, **options):
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [("lab", "x", "y"), *(("a", 1, text) for text in texts)]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    table = read_table(path, ["lab", "y"], None)
    return read_records(table, "lab", "y", None, Rules(**options)).rewards.tolist()


@pytest.mark.parametrize("digits", DIGITS)
def test_numbers_give_their_true_values(tmp_path, digits):
    rng = np.random.default_rng(list(digits.encode()))
    for signs in SIGNS[len(digits) % 2 :: 2]:
        values = (rng.normal(size=8) * 10.0 ** rng.integers(-1, 7, size=8)).round(2).tolist()
        texts = [signs[value < 0].format(DIGITS[digits](abs(value))) for value in values]
        assert rewards(tmp_path / "t.csv", texts, rng.choice(list(",;\t|"))) == values, texts


@pytest.mark.parametrize(("mark", "other", "delimiter"), [".,,", ".,;", ",.;"])
def test_thousands_and_thousandths_give_the_truth_or_ask(tmp_path, mark, other, delimiter):
    rng = np.random.default_rng(0)
    asked = []
    for _ in range(6):
        whole = rng.integers(10 ** rng.integers(4, 8), size=3).tolist()
        values = whole if rng.random() < 0.5 else [number / 1000 for number in whole]
        texts = [f"{value:,}".translate({ord(","): other, ord("."): mark}) for value in values]
        try:
            found = rewards(tmp_path / "t.csv", texts, delimiter)
        except ValueError as error:
            asked.append(str(error))
            found = rewards(tmp_path / "t.csv", texts, delimiter, decimal=mark)
        assert found == values, texts
    assert 0 < len(asked) < 6
    assert all(f"`decimal={mark!r}`" in error for error in asked)
