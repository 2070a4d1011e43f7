import pytest


@pytest.fixture
def many_threads(monkeypatch):
    """Make small jobs share their work out as large ones do."""
    monkeypatch.setattr("fpcore.runtime.parallel.usable_cpus", lambda: 3)
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 20)
    monkeypatch.setattr("fpcore.mining.job.BATCH_ROWS", 16)
