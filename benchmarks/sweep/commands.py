"""The command against a peer's script, each as a whole new process."""

import subprocess
import sys
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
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
MATRIX = """
from pyarrow import csv, parquet
lines = csv.read_csv(sys.argv[1])
b, i = (lines[name].dictionary_encode().combine_chunks() for name in ("order_id", "sku"))
X = sparse.csr_array((np.ones(len(lines), np.float32), (b.indices.to_numpy(), i.indices.to_numpy()))); X.data[:] = 1
"""
TOP_TEN = """
from sparse_dot_topn import sp_matmul_topn
def top_ten(X):
    U = sparse.csr_matrix(X / np.sqrt(np.maximum(X.sum(0), 1)), dtype=np.float32)
    S = sp_matmul_topn(U.T.tocsr(), U, 11, n_threads=-1); S.setdiag(0); S.eliminate_zeros()
    return S
"""
PARTNERS_SCRIPT = IMPORTS + MATRIX + TOP_TEN + """
S = top_ten(X).tocoo()
parquet.write_table(pa.table([i.dictionary.take(S.row), i.dictionary.take(S.col), S.data], list("abs")), sys.argv[2])
"""  # fmt: skip
RECOMMEND_SCRIPT = IMPORTS + MATRIX + """
import pyarrow.compute as pc
from sparse_dot_topn import sp_matmul_topn
model, X = parquet.read_table(sys.argv[2]), sparse.csr_matrix(X)
sides = tuple(pc.index_in(model[side], i.dictionary).to_numpy() for side in "ab")
S = sparse.csr_matrix((model["s"].to_numpy(), sides), shape=(X.shape[1],) * 2)
S = S - 1e9 * sparse.identity(X.shape[1], np.float32)  # No cart is offered what it holds.
R = sp_matmul_topn(X, S.astype(np.float32), 5, threshold=0, n_threads=-1).tocoo()
csv.write_csv(pa.table([b.dictionary.take(R.row), i.dictionary.take(R.col), R.data], list("bis")), sys.stdout.buffer)
"""  # fmt: skip
# The script scores only the product page's task, and no best sellers. The command does all of that.
EVALUATE_SCRIPT = IMPORTS + MATRIX + TOP_TEN + """
held = np.arange(X.shape[0]) % 5 == 0
S, T = top_ten(X[~held]), X[held & (X.sum(1) > 1)]; S.data[:] = 1
sizes = T.sum(1)
print(((T @ S).multiply(T).sum(1) / (sizes * (sizes - 1))).mean())
"""  # fmt: skip
# The analyst's scripts read order lines that also have a category, a price and a day.
VALUES_SCRIPT = """
import sys, duckdb
duckdb.sql(f'''COPY (WITH l AS (SELECT order_id, sku, sum(price) v FROM '{{sys.argv[1]}}' GROUP BY ALL)
SELECT a.sku, b.sku, count(*) n, sum(a.v), sum(b.v) FROM l a JOIN l b ON a.order_id = b.order_id AND a.sku < b.sku
GROUP BY ALL HAVING n >= {n}) TO '/dev/stdout' (FORMAT csv)''')
"""
CATEGORIES = """
c = lines["category"].dictionary_encode().combine_chunks()
Y = sparse.csr_array((np.ones(len(lines), np.float32), (b.indices.to_numpy(), c.indices.to_numpy()))); Y.data[:] = 1
"""
PRINT_COUNTS = """
keep = C.data >= {n}
csv.write_csv(pa.table([C.row[keep], C.col[keep], C.data[keep]], list("abn")), sys.stdout.buffer)
"""
BY_CATEGORY_SCRIPT = IMPORTS + MATRIX + CATEGORIES + "C = sparse.triu(Y.T @ Y, 1)" + PRINT_COUNTS
ATTACH_SCRIPT = IMPORTS + MATRIX + CATEGORIES + "C = (X.T @ Y).tocoo()" + PRINT_COUNTS
# The next two scripts take chance to be independence, and test nothing. The command fits a model, and tests each pair.
AVOIDED_SCRIPT = IMPORTS + MATRIX + """
counts = X.sum(0); common = np.flatnonzero(counts * counts.max() >= 5 * X.shape[0])
X, counts = X[:, common], counts[common]
expected = np.outer(counts, counts) / X.shape[0]
print(np.argwhere(np.triu((expected >= 5) & ((X.T @ X).toarray() < expected / 2), 1)))
"""  # fmt: skip
COMPARE_SCRIPT = IMPORTS + MATRIX + """
late = np.zeros(X.shape[0], bool); late[b.indices.to_numpy()] = lines["day"].to_numpy() >= np.datetime64("2026-02-01")
A, B = (sparse.triu(P.T @ P, 1, "csr") for P in (X[late], X[~late])); C = A.maximum(B).tocoo()
""" + PRINT_COUNTS  # fmt: skip
COUNT_SCRIPT = IMPORTS + MATRIX + """
X, place = X.tocsc(), {{sku: place for place, sku in enumerate(i.dictionary.to_pylist())}}
sets = np.array([[place[sku] for sku in line.strip().split(",")] for line in open(sys.argv[2])])
print(X[:, sets[:, 0]].multiply(X[:, sets[:, 1]]).sum(0).tolist())
"""  # fmt: skip
SETS_COUNTED, CATEGORY_COUNT, DAYS = 1_000, 50, 60


def process(*arguments):
    return lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True) and None


def run_storefront(size, path, folder):
    command = partial(process, "-m", "fpcore")
    source = [path, "--basket", "order_id", "--item", "sku"]
    ours, theirs = folder / "partners.parquet", folder / "peer.parquet"
    cases = {
        "partners": (command("partners", *source, "--rank-by", "cosine", "-o", ours), PARTNERS_SCRIPT),
        "recommend": (command("recommend", ours, *source), RECOMMEND_SCRIPT),
        "evaluate": (command("evaluate", *source, "--rank-by", "cosine"), EVALUATE_SCRIPT),
    }
    for name, (job, script) in cases.items():
        peer = process("-c", script, path, theirs)
        report((f"{name}, {size}", "the command, CSV"), {"fpcore": job, "sparse_dot_topn": peer})


def run_analysis(size, lines, folder, n):
    orders, skus = (lines[name].dictionary_encode().combine_chunks() for name in ("order_id", "sku"))
    codes = skus.indices.to_numpy()
    days = np.datetime64("2026-01-01") + orders.indices.to_numpy() * DAYS // len(orders.dictionary)
    extra = {"category": codes % CATEGORY_COUNT, "price": 1 + codes % 9, "day": days}
    arrow_csv.write_csv(pa.table({"order_id": orders, "sku": skus, **extra}), path := folder / "analysis.csv")
    names = skus.dictionary[: SETS_COUNTED + 1].to_pylist()
    (sets := folder / "sets.txt").write_text("".join(f"{a},{b}\n" for a, b in pairwise(names)))
    threshold, categories = ["--min-count", n], ["--category", "category"]
    compare = ["compare", *threshold, "--time", "day", "--since", "2026-02-01"]
    cases = {
        "pairs with values": (["pairs", *threshold, "--value", "price"], "DuckDB", VALUES_SCRIPT),
        "by category": (["pairs", *threshold, *categories, "--by-category"], "SciPy", BY_CATEGORY_SCRIPT),
        "attach rates": (["attach-rates", *threshold, *categories], "SciPy", ATTACH_SCRIPT),
        "avoided pairs": (["avoided-pairs"], "SciPy", AVOIDED_SCRIPT),
        "count": (["count", "--sets-file", sets], "SciPy", COUNT_SCRIPT),
        "compare": (compare, "SciPy", COMPARE_SCRIPT),
        "compare on support": ([*compare, "--on", "support"], "SciPy", COMPARE_SCRIPT),
    }
    for name, (arguments, peer, script) in cases.items():
        ours = process("-m", "fpcore", *arguments, path, "--basket", "order_id", "--item", "sku")
        theirs = process("-c", script.format(n=n), path, sets)
        report((f"{name}, {size}", "the command, CSV"), {"fpcore": ours, peer: theirs})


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
    run_storefront(size, path, folder)
    run_analysis(size, lines, folder, n)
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
