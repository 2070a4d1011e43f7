"""The peers' models. Each takes a matrix of baskets by ranks, and gives a weight for each pair of ranks."""

from functools import partial

import numpy as np
import similaripy
from implicit import nearest_neighbours
from scipy import sparse

from benchmarks.peers import ease
from fpcore.baskets import encoded_baskets


def matrix_of(baskets):
    ranked = encoded_baskets(baskets).ranked
    cells, starts = ranked.paths[ranked.paths >= 0], np.append(0, np.cumsum(ranked.sizes(), dtype=np.int64))
    return sparse.csr_matrix((np.ones(len(cells), np.float32), cells, starts))


def with_implicit(name, matrix, n):
    model = getattr(nearest_neighbours, name)(K=n + 1)
    model.fit(matrix.astype(np.float64), show_progress=False)
    return model.similarity


def rp3beta(alpha, beta, matrix, n):
    return similaripy.rp3beta(matrix.T.tocsr(), alpha=alpha, beta=beta, k=n + 1, verbose=False, format_output="csr")


#: Each peer's settings. One is chosen for each data set and task.
PEERS = {
    "implicit": [partial(with_implicit, f"{name}Recommender") for name in ("ItemItem", "Cosine", "TFIDF", "BM25")],
    "RP3beta": [partial(rp3beta, alpha, beta) for alpha in (0.6, 1) for beta in (0, 0.2, 0.4)],
    "EASE": [partial(ease, penalty) for penalty in (30, 150, 750)],
}
