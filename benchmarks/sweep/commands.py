"""The command from table to table, and a job file, against a peer's script. Each is a whole new process."""

from pathlib import Path

from pyarrow import csv as arrow_csv

from benchmarks import databases
from benchmarks.sweep import scripts
from benchmarks.sweep.cases import COLUMNS, ROLES, Size, command, each_size, flags, order_lines, report, script

#: A job of this size is nearly all the start of Python.
TINY = Size(100, 30, 3)
#: After its first run, it replaces keyed tables, with a log and the default checks. The script does none of that.
JOB = """
source = "{url}"
table = "order_lines"
basket = "order_id"
item = "sku"

[[result]]
command = "pairs"
min_count = {min_count}
into = "pairs_{rows}"

[[result]]
command = "partners"
rank_by = "cosine"
into = "partners_{rows}"
"""


def cases(size, both):
    lines, n, columns = order_lines(size), size.min_count, ROLES.values()
    options = [*flags(ROLES), "--min-count", n]
    arrow_csv.write_csv(lines, "lines.csv")
    theirs = script("lines.csv", columns, n, scripts.pairs)
    report("pairs, CSV", size, {"fpcore": command("pairs", "lines.csv", *options), "SciPy": theirs}, seconds=1.5)
    for db in both:
        db.load(lines)
        ours = command("pairs", db.url, "--table", "order_lines", "--into", "item_pairs", *options)
        theirs = script(db.url, columns, n, scripts.pairs)
        report(f"pairs, {db.name}", size, {"fpcore": ours, "ADBC": theirs}, before=db.drop_pairs, seconds=1.5)
        Path("job.toml").write_text(JOB.format(url=db.url, **size._asdict()))
        ours, theirs = command("run", "job.toml"), script(db.url, columns, n, scripts.pairs, scripts.partners)
        ours()
        report(f"a job file, {db.name}", size, {"fpcore": ours, "ADBC": theirs}, seconds=1.5)


def run():
    with databases.both() as both:
        for size in each_size("Commands", *COLUMNS, extra=[TINY]):
            cases(size, both)
