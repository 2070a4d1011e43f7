"""The command against a peer's script, each as a whole new process."""

import subprocess
import sys
from functools import partial

from pyarrow import csv as arrow_csv

from benchmarks.sweep.cases import SEARCHES, report

# A peer's script imports only what it uses. All take the source as their argument.
SCIPY = """
b, i = (lines[name].dictionary_encode().combine_chunks() for name in ("order_id", "sku"))
X = sparse.csr_array((np.ones(len(lines), np.int32), (b.indices.to_numpy(), i.indices.to_numpy()))); X.data[:] = 1
C = (X.T @ X).tocoo(); keep = (C.data >= {n}) & (C.row > C.col)
pairs = pa.table([i.dictionary.take(C.row[keep]), i.dictionary.take(C.col[keep]), C.data[keep]], ["a", "b", "n"])
"""
IMPORTS = "import sys, numpy as np, pyarrow as pa; from scipy import sparse\n"
FILE_SCRIPT = (
    IMPORTS
    + "from pyarrow import csv; lines = csv.read_csv(sys.argv[1])"
    + SCIPY
    + "csv.write_csv(pairs, sys.stdout.buffer)"
)
TABLE_SCRIPT = (
    IMPORTS + "import adbc_driver_{driver}.dbapi as adbc\n"
    "db = adbc.connect(sys.argv[1].removeprefix('sqlite:///')); cursor = db.cursor()\n"
    "cursor.execute('SELECT order_id, sku FROM order_lines'); lines = cursor.fetch_arrow_table()"
    + SCIPY + "cursor.adbc_ingest('item_pairs', pairs); db.commit(); cursor.close(); db.close()"
)  # fmt: skip
PYFIM_SCRIPT = """
import csv, sys, fim
baskets = {{}}
for order, item in list(csv.reader(open(sys.argv[1])))[1:]: baskets.setdefault(order, []).append(item)
csv.writer(sys.stdout).writerows(fim.fpgrowth(baskets.values(), supp=-{n}, **{arguments}))
"""


def process(*arguments):
    return lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True) and None


def run(size, lines, folder, both, n):
    arrow_csv.write_csv(lines, path := folder / "command.csv")
    options = ["--basket", "order_id", "--item", "sku", "--min-count", n]
    command = partial(process, "-m", "fpcore")
    report(
        (f"pairs, {size}", "the command, CSV"),
        {"fpcore": command("pairs", path, *options), "SciPy": process("-c", FILE_SCRIPT.format(n=n), path)},
    )
    script = PYFIM_SCRIPT.format(n=n, arguments=SEARCHES["rules"][2])
    report(
        (f"rules, {size}", "the command, CSV"),
        {"fpcore": command("rules", path, *options, "--min-confidence", 0.5), "pyfim": process("-c", script, path)},
    )
    for db in both:
        db.load(lines)
        script = TABLE_SCRIPT.format(n=n, driver="sqlite" if db.name == "SQLite" else "postgresql")
        ours = command("pairs", db.url, "--table", "order_lines", "--into", "item_pairs", *options)
        report(
            (f"pairs, {size}", f"the command, {db.name}"),
            {"fpcore": ours, "Arrow script": process("-c", script, db.url)},
            before=db.drop_pairs,
            seconds=3,
        )
