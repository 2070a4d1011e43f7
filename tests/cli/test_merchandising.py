"""The command takes pins, blocks, caps and parents."""

import csv
import subprocess
import sys


def test_every_limit_from_files(tmp_path):
    files = {
        "orders.txt": "tea,jam,bun\ngreen,jam\ntea,bun\njam,oat\ntea,pie\n",
        "aisles.csv": "item,category\nbun,bakery\npie,bakery\noat,bakery\n",
        "parents.csv": "item,parent\ngreen,tea\n",
        "pins.csv": "green,oat\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = (
        "partners orders.txt --categories-file aisles.csv --roll-up-file parents.csv --pin-file pins.csv "
        "--block tea,bun --max-per-category 2 --left-only tea --rank-by support_count -o lists.csv"
    )
    subprocess.run([sys.executable, "-m", "fpcore", *command.split()], cwd=tmp_path, check=True)
    rows = csv.DictReader((tmp_path / "lists.csv").read_text().splitlines())
    assert [(row["right_item"], row["support_count"]) for row in rows] == [("oat", "0"), ("jam", "2"), ("pie", "1")]
