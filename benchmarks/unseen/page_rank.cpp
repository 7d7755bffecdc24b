// How far the ranks of a weighted graph are from wanted ones, by power iteration over its edges.

#include <cmath>
#include <vector>

#include "../harness.h"

struct Edge {
    int from, to;
};

static double divergence(int nodes, int count, int sweeps, const Edge *edges, const double *score,
                         const double *wanted) {
    const double damping = 0.85;
    std::vector<double> share(count), leaving(nodes, 0.0);
    for (int e = 0; e < count; e++) {
        share[e] = std::exp(score[e]);
        leaving[edges[e].from] += share[e];
    }
    for (int e = 0; e < count; e++) share[e] /= leaving[edges[e].from];
    std::vector<double> rank(nodes, 1.0 / nodes), arriving(nodes);
    for (int sweep = 0; sweep < sweeps; sweep++) {
        for (double &flow : arriving) flow = 0;
        for (int e = 0; e < count; e++) arriving[edges[e].to] += share[e] * rank[edges[e].from];
        for (int i = 0; i < nodes; i++) rank[i] = (1 - damping) / nodes + damping * arriving[i];
    }
    double total = 0;
    for (int i = 0; i < nodes; i++) total -= wanted[i] * std::log(rank[i]);
    return total;
}

static int nodes, sweeps;
static std::vector<Edge> edges;
static Active score;
static double *wanted;

static void set_up(void) {
    nodes = opaque(6000);
    sweeps = opaque(35);
    for (int from = 0; from < nodes; from++)
        for (int links = static_cast<int>(uniform(1, 16)); links > 0; links--)
            edges.push_back({from, static_cast<int>(nodes * uniform(0, 1) * uniform(0, 1))});
    score = active("score", edges.size(), -1, 1);
    wanted = random_array(nodes, 0, 1);
}

static double function(void) {
    return divergence(nodes, score.size, sweeps, edges.data(), score.value, wanted);
}

static void gradient(void) {
    DIFFERENTIATE((void *)divergence,
                  enzyme_const, nodes, enzyme_const, score.size, enzyme_const, sweeps,
                  enzyme_const, edges.data(),
                  enzyme_dup, score.value, score.shadow,
                  enzyme_const, wanted);
}
