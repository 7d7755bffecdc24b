// The log likelihood of aligned DNA on a tree, by Felsenstein's pruning under his model of 1981.

#include <array>
#include <cmath>
#include <vector>

#include "../harness.h"

struct Node {
    int left = -1, right = -1;
    const unsigned char *bases = nullptr;  // of a leaf
};

using Partial = std::array<double, 4>;

// The likelihood of what lies below `at`, for each base at the top of its branch.
static Partial prune(const Node *tree, int at, int site, const double *change) {
    const Node &node = tree[at];
    Partial below;
    if (node.bases) {
        for (int b = 0; b < 4; b++) below[b] = node.bases[site] == b;
    } else {
        Partial left = prune(tree, node.left, site, change);
        Partial right = prune(tree, node.right, site, change);
        for (int b = 0; b < 4; b++) below[b] = left[b] * right[b];
    }
    Partial above;
    for (int a = 0; a < 4; a++) {
        above[a] = 0;
        for (int b = 0; b < 4; b++) above[a] += change[16 * at + 4 * a + b] * below[b];
    }
    return above;
}

static double likelihood(int nodes, int sites, const Node *tree, const double *length,
                         const double *weight) {
    double frequency[4], sum = weight[0] + weight[1] + weight[2] + weight[3];
    for (int b = 0; b < 4; b++) frequency[b] = weight[b] / sum;
    std::vector<double> change(16 * nodes);
    for (int at = 0; at < nodes; at++) {
        double stay = std::exp(-length[at]);
        for (int a = 0; a < 4; a++)
            for (int b = 0; b < 4; b++)
                change[16 * at + 4 * a + b] = (1 - stay) * frequency[b] + (a == b ? stay : 0);
    }
    double total = 0;
    for (int site = 0; site < sites; site++) {
        Partial root = prune(tree, nodes - 1, site, change.data());
        double chance = 0;
        for (int b = 0; b < 4; b++) chance += frequency[b] * root[b];
        total += std::log(chance);
    }
    return total;
}

static int sites;
static std::vector<Node> tree;
static Active length, weight;

static void set_up(void) {
    int leaves = opaque(64);
    sites = opaque(1500);
    std::vector<int> roots;
    for (int leaf = 0; leaf < leaves; leaf++) {
        auto *bases = static_cast<unsigned char *>(allocate(sites, 1));
        for (int site = 0; site < sites; site++) bases[site] = static_cast<int>(uniform(0, 4));
        roots.push_back(leaf);
        tree.push_back({-1, -1, bases});
    }
    while (roots.size() > 1) {
        int at = static_cast<int>(uniform(0, roots.size() - 1));
        tree.push_back({roots[at], roots[at + 1], nullptr});
        roots[at] = tree.size() - 1;
        roots.erase(roots.begin() + at + 1);
    }
    length = active("length", tree.size(), 0.3, 1.3);
    weight = active("weight", 4, 0.5, 1.5);
}

static double function(void) {
    return likelihood(length.size, sites, tree.data(), length.value, weight.value);
}

static void gradient(void) {
    DIFFERENTIATE((void *)likelihood,
                  enzyme_const, length.size, enzyme_const, sites, enzyme_const, tree.data(),
                  enzyme_dup, length.value, length.shadow,
                  enzyme_dup, weight.value, weight.shadow);
}
