// Bodies for Numba's runtime. No block passes between this code and Numba's own: arguments come
// without an owner, and results are copied out. The members of a team share no owner either. So no
// count needs to be atomic.
#include "launcher.h"
#include "prelude.h"

typedef void destructor(void *data, size_t size, void *detail);

// It is a block apart from its data, so that LLVM can follow the count, and mostly removes it.
// The fields are those of Numba's own, since code that Numba has optimised reads `data` itself.
typedef struct {
  extent count;
  destructor *destroy;
  void *unused, *data;
  size_t size;
} owner;

// In a function that is called from Python, a failed allocation ends the call.
INLINE void *gradalog_nrt_allocate(size_t size) {
  void *block = malloc(size);
  __builtin_assume(block != 0);
  return block;
}

INLINE void gradalog_nrt_free(void *block) { free(block); }

INLINE owner *gradalog_nrt_new_with_destructor(size_t size, destructor *destroy) {
  void *data = gradalog_nrt_allocate(size);
  owner *own = gradalog_nrt_allocate(sizeof *own);
  own->count = 1, own->data = data, own->size = size, own->destroy = destroy;
  return own;
}

INLINE owner *gradalog_nrt_new(size_t size) { return gradalog_nrt_new_with_destructor(size, 0); }

INLINE owner *gradalog_nrt_new_aligned(size_t size, unsigned alignment) {
  return gradalog_nrt_new(size);
}

INLINE void *gradalog_nrt_data(owner *own) { return own->data; }

INLINE void gradalog_nrt_retain(owner *own) {
  if (!own) return;
  __builtin_assume(own->count > 0);
  own->count++;
}

static INLINE void release(owner *own, _Bool may_destroy) {
  if (!own || --own->count > 0) return;
  if (may_destroy && own->destroy) own->destroy(own->data, own->size, 0);
  free(own->data);
  free(own);
}

INLINE void gradalog_nrt_release(owner *own) { release(own, 1); }
INLINE void gradalog_nrt_release_plain(owner *own) { release(own, 0); }

// The caller discards the old data itself.
INLINE void *gradalog_nrt_replace(owner *own, size_t size) {
  own->size = size;
  return own->data = gradalog_nrt_allocate(size);
}

INLINE void gradalog_nrt_discard(owner *own, void *data) {
  if (own->data == data) own->data = 0;
  free(data);
}

INLINE void *gradalog_nrt_resize(owner *own, size_t size) {
  void *old = own->data;
  size_t kept = own->size < size ? own->size : size;
  __builtin_memcpy(gradalog_nrt_replace(own, size), old, kept);
  free(old);
  return own->data;
}

// It fails unless the array is contiguous in rows, which is the order that Numba asks for.
INLINE int gradalog_reshape(extent rank, const extent *shape, const extent *strides,
                            extent new_rank, const extent *new_shape, extent *new_strides,
                            extent item, int in_columns) {
  int fits = !in_columns;
  extent step = item;
#pragma clang loop unroll(full)
  for (extent axis = rank - 1; axis >= 0; step *= shape[axis--])
    fits &= shape[axis] == 1 || strides[axis] == step;
#pragma clang loop unroll(full)
  for (extent axis = new_rank - 1; axis >= 0; item *= new_shape[axis--]) new_strides[axis] = item;
  return fits || step == 0;
}

// Parallel loops, on Numba's threading layer

#define LAYER(name) __asm__("threading_layer." name)

typedef void Kernel(char **arguments, size_t *counts, size_t *steps, void *data);

int get_num_threads(void) LAYER("get_num_threads");
void set_num_threads(int count) LAYER("set_num_threads");
void parallel_for(Kernel *kernel, char **arguments, size_t *counts, size_t *steps, void *data,
                  size_t inner_rank, size_t argument_count, int threads) LAYER("numba_parallel_for");

INLINE extent most_threads(void) OURS("numba.most_threads");
extent most_threads(void) {
  int count = get_num_threads();
  __builtin_assume(count > 0);
  return count;
}

void choose_size(void) OURS("numba.choose_size");
void choose_size(void) { want(get_num_threads()); }

typedef struct { Start *start; void *job; int size; } Members;

// The layer moves the one argument on by a byte for each member, which tells its index.
static void run_members(char **arguments, size_t *counts, size_t *steps, void *data) {
  Members *members = data;
  int first = *arguments - (char *)data;
  for (size_t each = 0; each < *counts; each++)
    members->start(members->job, first + each, members->size);
}

void launch(int size, Start *start, void *job) OURS("numba.launch");
void launch(int size, Start *start, void *job) {
  if (size == 1) return start(job, 0, 1);  // as inside a team, where not every layer may be used
  Members members = {start, job, size};
  char *argument = (char *)&members;
  size_t count = size, step = 1;
  int usual = get_num_threads();
  parallel_for(run_members, &argument, &count, &step, &members, 0, 1, size);
  set_num_threads(usual);  // The layer leaves it at `size`.
}
