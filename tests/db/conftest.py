import pytest

from tests.conftest import database_fixture
from tests.support.databases import FLAVOURS

every_database = database_fixture("db", FLAVOURS)


@pytest.fixture
def small_chunks(monkeypatch):
    """Make small tables take many ranges and chunks."""
    monkeypatch.setattr("fpcore.db.postgres.ranges.RANGE_PAGES", (1, 1))
    monkeypatch.setattr("fpcore.db.sqlite.chunks.RANGE_ROWS", (50, 50))
    monkeypatch.setattr("fpcore.db.mysql.read.RANGE_ROWS", 50)
    monkeypatch.setattr("fpcore.db.base.plan.ONE_CHUNK_ROWS", 100)
    monkeypatch.setattr("fpcore.db.base.retries.CHUNK_BITS", 5)
    monkeypatch.setattr("fpcore.runtime.parallel.usable_cpus", lambda: 3)


@pytest.fixture(params=["whole", "in chunks"])
def chunking(request):
    if request.param == "in chunks":
        request.getfixturevalue("small_chunks")
