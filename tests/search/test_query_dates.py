from datetime import UTC, datetime

import pytest

from langchain_memtools.search.dates import named_periods

NOW = datetime(2024, 1, 10, 15, tzinfo=UTC).timestamp()  # a Wednesday


def spans(query):
    periods = named_periods(query, NOW, range(2023, 2025))
    return ["/".join(datetime.fromtimestamp(edge, UTC).date().isoformat() for edge in period) for period in periods]


@pytest.mark.parametrize(
    "query",
    ["on 3 June, 2023?", "June 3rd 2023", "the 3rd of jun. 2023", "2023-06-03", "June 3,2023", "on Saturday 2023/6/3"],
)
def test_spellings_of_a_day(query):
    assert spans(query) == ["2023-06-03/2023-06-04"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("in December 2023", ["2023-12-01/2024-01-01"]),
        ("in May", ["2023-05-01/2023-06-01", "2024-05-01/2024-06-01"]),
        ("29 February", ["2024-02-29/2024-03-01"]),
        ("3/6/2023", ["2023-03-06/2023-03-07", "2023-06-03/2023-06-04"]),
        ("25.12.2023", ["2023-12-25/2023-12-26"]),
        ("summer of 2021", ["2021-06-01/2021-09-01"]),
        ("during 2022", ["2022-01-01/2023-01-01"]),
        ("Today", ["2024-01-10/2024-01-11"]),
        ("yesterday's call", ["2024-01-09/2024-01-10"]),
        ("the day before yesterday", ["2024-01-08/2024-01-09"]),
        ("last Friday", ["2024-01-05/2024-01-06"]),
        ("last Wednesday", ["2024-01-03/2024-01-04"]),
        ("last weekend", ["2024-01-06/2024-01-08"]),
        ("this week", ["2024-01-08/2024-01-15"]),
        ("last week", ["2024-01-01/2024-01-08"]),
        ("last month", ["2023-12-01/2024-01-01"]),
        ("last year", ["2023-01-01/2024-01-01"]),
        ("3 days ago", ["2024-01-07/2024-01-08"]),
        ("two weeks ago", ["2023-12-24/2023-12-31"]),
        ("the past 2 days", ["2024-01-08/2024-01-11"]),
        ("the last week of August 2023", ["2023-08-01/2023-09-01"]),
    ],
)
def test_periods(query, expected):
    assert spans(query) == expected


@pytest.mark.parametrize(
    "query",
    ["May I ask?", "What did June say?", "room 2023", "in marketing", "31 June 2023", "2023-13-45", "2023-00-01"],
)
def test_what_is_not_a_date(query):
    assert spans(query) == []
