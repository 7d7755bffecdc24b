// An expression tree whose nodes hold a number or children in one union, evaluated by a table.
#include <math.h>
#include <stdlib.h>

typedef struct node node;
typedef struct { double (*value)(const node *); void (*drop)(node *); } methods;
struct node {
  const methods *table;
  union { double number; struct { node *left, *right; }; };
};

static double value(const node *n) { return n->table->value(n); }
static double number_value(const node *n) { return n->number; }
static double times_value(const node *n) { return sin(value(n->left)) * value(n->right); }
static void leaf_drop(node *n) { free(n); }
static void fork_drop(node *n) {
  n->left->table->drop(n->left), n->right->table->drop(n->right), free(n);
}
static const methods NUMBER = {number_value, leaf_drop}, TIMES = {times_value, fork_drop};

static node *keep(node made) {
  node *n = malloc(sizeof *n);
  return *n = made, n;
}
static node *build(const double *x, int n) {
  if (n == 1) return keep((node){&NUMBER, {.number = *x}});
  return keep((node){&TIMES, {.left = build(x, n / 2), .right = build(x + n / 2, n - n / 2)}});
}

void kernel(const double *x, double *y) {
  for (int k = 0; k < 4; k++) {
    node *root = build(x + k, 2 + (int)(2 * x[k]));
    y[k] = value(root);
    root->table->drop(root);
  }
}
