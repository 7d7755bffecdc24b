// Bodies for the parts of libstdc++ and libc++ that relink the nodes of containers. They keep to
// the libraries' layouts and invariants, so the real functions can go on with what these leave.
// Alias tags keep the links apart from whatever else the same bytes may hold.
// flag: -fstrict-aliasing
#include "prelude.h"

// std::list: a ring through the list's own header.

typedef struct gradalog_link { struct gradalog_link *next, *previous; } link;

INLINE void gradalog_list_hook(link *node, link *before) {
  node->next = before, node->previous = before->previous;
  before->previous->next = node, before->previous = node;
}

INLINE void gradalog_list_unhook(link *node) {
  node->previous->next = node->next, node->next->previous = node->previous;
}

INLINE void gradalog_list_transfer(link *before, link *first, link *end) {
  if (before == end || first == end) return;
  link *last = end->previous;
  first->previous->next = end, end->previous = first->previous;
  first->previous = before->previous, before->previous->next = first;
  last->next = before, before->previous = last;
}

INLINE void gradalog_list_reverse(link *header) {
  link *node = header;
  do {
    SWAP(link *, node->next, node->previous);
    node = node->previous;
  } while (node != header);
}

INLINE void gradalog_list_swap(link *one, link *other) {
  link held = {&held, &held};
  gradalog_list_transfer(&held, one->next, one);
  gradalog_list_transfer(one, other->next, other);
  gradalog_list_transfer(other, held.next, &held);
}

// std::map and std::set: a red-black tree. The header is red; its parent is the root, and its
// children are the first and the last node.

enum { RED, BLACK };
typedef struct gradalog_node {
  int colour;
  struct gradalog_node *parent, *left, *right;
} node;

static INLINE node *child(node *n, int right) { return right ? n->right : n->left; }
static INLINE int is_red(node *n) { return n && n->colour == RED; }

static INLINE void set_child(node *n, int right, node *to) {
  if (right) n->right = to;
  else n->left = to;
}

static INLINE node *furthest(node *n, int right) {
  while (child(n, right)) n = child(n, right);
  return n;
}

static INLINE void put_in_place_of(node *new, node *old, node *header) {
  if (old == header->parent) header->parent = new;
  else set_child(old->parent, old->parent->right == old, new);
  if (new) new->parent = old->parent;
}

// Moves `n` down to the given side.
static void rotate(node *n, int right, node *header) {
  node *risen = child(n, !right), *inner = child(risen, right);
  set_child(n, !right, inner);
  if (inner) inner->parent = n;
  put_in_place_of(risen, n, header);
  set_child(risen, right, n);
  n->parent = risen;
}

static INLINE int is_header(node *n) { return n->colour == RED && n->parent->parent == n; }

static INLINE node *neighbour(node *n, int right) {
  if (child(n, right)) return furthest(child(n, right), !right);
  while (!is_header(n->parent) && n == child(n->parent, right)) n = n->parent;
  return n->parent;
}

node *gradalog_tree_increment(node *n) { return neighbour(n, 1); }
node *gradalog_tree_decrement(node *n) { return is_header(n) ? n->right : neighbour(n, 0); }

void gradalog_tree_insert(_Bool to_left, node *n, node *parent, node *header) {
  n->colour = RED, n->parent = parent, n->left = n->right = 0;
  if (parent == header) {
    header->parent = header->left = header->right = n;
  } else {
    set_child(parent, !to_left, n);
    if (parent == child(header, !to_left)) set_child(header, !to_left, n);
  }
  while (n != header->parent && n->parent->colour == RED) {
    node *above = n->parent, *top = above->parent;
    int side = top->right == above;
    node *uncle = child(top, !side);
    top->colour = RED;
    if (is_red(uncle)) {
      above->colour = uncle->colour = BLACK;
      n = top;
      continue;
    }
    if (n == child(above, !side)) rotate(above, side, header), above = n;
    above->colour = BLACK;
    rotate(top, !side, header);
    break;
  }
  header->parent->colour = BLACK;
}

// The paths through `n`, a child of `above` that may be null, lack one black node.
static INLINE void restore_height(node *n, node *above, node *header) {
  while (n != header->parent && !is_red(n)) {
    int side = above->left != n;
    node *sibling = child(above, !side);
    if (sibling->colour == RED) {
      sibling->colour = BLACK, above->colour = RED;
      rotate(above, side, header);
      sibling = child(above, !side);
    }
    if (!is_red(sibling->left) && !is_red(sibling->right)) {
      sibling->colour = RED;
      n = above, above = above->parent;
      continue;
    }
    if (!is_red(child(sibling, !side))) {
      child(sibling, side)->colour = BLACK, sibling->colour = RED;
      rotate(sibling, !side, header);
      sibling = child(above, !side);
    }
    sibling->colour = above->colour;
    above->colour = child(sibling, !side)->colour = BLACK;
    rotate(above, side, header);
    return;
  }
  if (n) n->colour = BLACK;
}

node *gradalog_tree_erase(node *old, node *header) {
  if (header->left == old) header->left = old->right ? furthest(old->right, 0) : old->parent;
  if (header->right == old) header->right = old->left ? furthest(old->left, 1) : old->parent;
  node *leaving = old->left && old->right ? furthest(old->right, 0) : old;
  node *heir = leaving->left ? leaving->left : leaving->right;
  node *above = leaving->parent == old ? leaving : leaving->parent;
  int lost = leaving->colour;
  put_in_place_of(heir, leaving, header);
  if (leaving != old) {
    put_in_place_of(leaving, old, header);
    leaving->colour = old->colour, leaving->left = old->left, leaving->right = old->right;
    leaving->left->parent = leaving;
    if (leaving->right) leaving->right->parent = leaving;
  }
  if (lost == BLACK) restore_height(heir, above, header);
  return old;
}

// libc++'s shared_ptr: the last weak owner has the control block free itself.

typedef struct counts { void (*const *methods)(struct counts *); long shared, weak; } counts;

INLINE void gradalog_release_weak(counts *block) {
  if (__atomic_fetch_sub(&block->weak, 1, __ATOMIC_ACQ_REL) == 0) block->methods[4](block);
}

counts *gradalog_lock_weak(counts *block) {
  long owners = __atomic_load_n(&block->shared, __ATOMIC_SEQ_CST);
  while (owners != -1)
    if (__atomic_compare_exchange_n(&block->shared, &owners, owners + 1, 1, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST))
      return block;
  return 0;
}

INLINE void *gradalog_align(size_t alignment, size_t size, void **at, size_t *room) {
  size_t gap = -(size_t)*at & (alignment - 1);
  if (size > *room || gap > *room - size) return 0;
  *room -= gap;
  return *at = (char *)*at + gap;
}

// libc++ keeps std::sort of plain numbers in the library. This is a heapsort.

#define SORT(type, name)                                                          \
  static void sift_##name(type *v, long at, long count) {                         \
    for (long below; (below = 2 * at + 1) < count; at = below) {                  \
      below += below + 1 < count && v[below] < v[below + 1];                      \
      if (!(v[at] < v[below])) return;                                            \
      SWAP(type, v[at], v[below]);                                                \
    }                                                                             \
  }                                                                               \
  void gradalog_sort_##name(type *v, type *end, void *comparison) {               \
    for (long at = (end - v) / 2; at-- > 0;) sift_##name(v, at, end - v);         \
    for (long count = end - v; count-- > 1;) {                                    \
      SWAP(type, v[0], v[count]);                                                 \
      sift_##name(v, 0, count);                                                   \
    }                                                                             \
  }
SORT(double, double)
SORT(float, float)
SORT(long double, long_double)
