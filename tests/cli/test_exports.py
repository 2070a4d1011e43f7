"""The options for exports, as flags and as a job's keys."""

import re
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

TILL = """Ticket;Article;Date;Heure;Qté;Prix
1;thé;31/01/2026;23:30;1;"1 200,50 €"
1;pain;31/01/2026;23:30;2;1,10 €
2;thé;01/02/2026;00:30;-1;3,00 €
2;pain;01/02/2026;00:30;1;1,10 €
"""
READ = "--basket Ticket --item Article --time Date --time Heure --time-format %d/%m/%Y --time-zone Europe/Paris"


def test_a_french_till_and_its_refunds(fpcore):
    Path("till.csv").write_text(TILL, "utf-8")
    command = f"pairs till.csv {READ} --value Prix --quantity Qté --min-count 1"
    advice = re.search(r"""--decimal (','|",")""", fpcore(command, code=3).stderr)[0]
    said = " ".join(fpcore(f"{command} {advice}").stderr.split())
    assert "from 2026-01-31 to 2026-02-01 in Europe/Paris" in said
    where = re.search(r"Negative amounts: 1 row in 'Qté'.* (--where .*) drops them", said)[1]
    result = fpcore(f"{command} {advice} {where}")
    assert "Negative" not in result.stderr and re.search(r"1,?200.5", result.stdout)


def test_the_keys_of_a_job_on_a_database(fpcore):
    with closing(sqlite3.connect("till.db")) as db, db:
        db.execute("CREATE TABLE lines (ticket, sku, day, clock, price)")
        db.executemany("INSERT INTO lines VALUES (1, ?, 46023, '9:05 PM', ?)", [("a", "1,50 €"), ("b", "2,25 €")])
    Path("job.toml").write_text(
        """source = "till.db"
        table = "lines"
        basket = "ticket"
        item = "sku"
        time = ["day", "clock"]
        time_unit = "excel"
        time_zone = "Asia/Tokyo"
        decimal = ","
        since = "2026-01-01T21:00"
        [[result]]
        command = "pairs"
        value = "price"
        min_count = 1
        output = "pairs.csv"
        """
    )
    fpcore("run job.toml")
    assert re.search("1.50,2.25|2.25,1.50", Path("pairs.csv").read_text())


# At any moment, the date in one of these zones is not the machine's.
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_ages_and_freshness_go_by_the_shops_zone(fpcore, zone):
    now = datetime.now(ZoneInfo(zone)).replace(tzinfo=None)
    Path("lines.csv").write_text(f"n,sku,at\n1,a,{now}\n1,b,{now}\n2,a,{now - timedelta(days=1)}\n")
    command = "pairs lines.csv --basket n --item sku --time at --min-count 1 --since 0d --into-db out.db --into pairs"
    assert "1 basket," in fpcore(f"{command} --fresh-within 1h --time-zone {zone}").stderr
