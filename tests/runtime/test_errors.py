"""The helpers that word messages."""

import pytest

from fpcore.errors import hide_passwords


@pytest.mark.parametrize(
    "text, hidden",
    [
        ("postgresql://ann:s3@c/r:et@db/shop", "postgresql://ann:***@db/shop"),
        ("out/postgresql+psycopg:/ann:two words@db", "out/postgresql+psycopg:/ann:***@db"),
        ("redis://:s3cret@db", "redis://:***@db"),
        ("ann:s3cret@tcp(db)/shop", "ann:***@tcp(db)/shop"),
        ("Host=db;Password=s3 cr;et;User Id=ann", "Host=db;Password=***;User Id=ann"),
        ("Server=db;PWD={a;b=c};Port=1", "Server=db;PWD=***;Port=1"),
        ("host=db password='a b=c' dbname=shop", "host=db password=*** dbname=shop"),
        ("postgresql://db/shop?password=s3cret&sslmode=require", "postgresql://db/shop?password=***&sslmode=require"),
    ],
)
def test_passwords_are_hidden(text, hidden):
    assert hide_passwords(text) == hidden == hide_passwords(hidden)


@pytest.mark.parametrize(
    "text", [r"C:\mail\ann@shop\a.csv", "C:/a@b.csv", "postgresql://ann@db:5432/shop", "a=5/x.csv"]
)
def test_other_text_stays(text):
    assert hide_passwords(text) == text
