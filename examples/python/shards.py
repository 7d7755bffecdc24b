"""Logistic regression on a Dask cluster: each worker has some shards, and gives their gradients."""

import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import gradalog

SOURCE = """
#include <math.h>

double loss(const double *w, const double *x, const double *label, int rows, int columns) {
    double sum = 0;
    for (int i = 0; i < rows; i++) {
        double score = 0;
        for (int j = 0; j < columns; j++) score += w[j] * x[i * columns + j];
        sum += log1p(exp(score)) - label[i] * score;
    }
    return sum;
}
"""
TRUTH = np.array([1.5, -2, 0.5])
SHARDS, ROWS = 4, 25_000

Shard = tuple[NDArray[np.float64], NDArray[np.float64]]


def make_shard(seed: int) -> Shard:
    random = np.random.default_rng(seed)
    x = random.normal(size=(ROWS, len(TRUTH)))
    return x, 1.0 * (random.logistic(size=ROWS) < x @ TRUTH)


def on_shard(shard: Shard, gradient: gradalog.Function, w: NDArray[np.float64]) -> object:
    return gradient(w, *shard, *shard[0].shape)


def main() -> None:
    shapes = {"w": "columns", "x": ("rows", "columns"), "label": "rows"}
    gradient = gradalog.grad(gradalog.load(SOURCE, shapes=shapes).loss, wrt="w")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        shards = client.map(make_shard, range(SHARDS))
        w = np.zeros(len(TRUTH))
        for _ in range(40):
            parts = client.map(on_shard, shards, gradient=gradient, w=w)
            w = w - 6 * client.submit(sum, parts).result() / (SHARDS * ROWS)
    print("truth ", *(f"{each:.1f}" for each in TRUTH))
    print("fitted", *(f"{each:.1f}" for each in w))


if __name__ == "__main__":
    main()
