// Products with the Jacobian of a residual in its root, and with the transpose of that.
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "tape.h"

#define EACH(i, count) for (size_t i = 0; i < (count); i++)
#define ABS __builtin_fabs
#define NO_ROOM_FOR_ROOT "gradalog: out of memory for the derivative of a root\n"

// The residual's derivatives in the root. `frame` holds its other arguments.
typedef void Tangent(void *frame, void *root, void *d_root, void *residual, void *d_residual);
typedef void *Half(void *frame, void *root, void *d_root, void *residual, void *d_residual, void *);

// The reverse half of split mode, made repeatable: it leaves adjoints in the shadows on its tape,
// so the tape's bytes are set back after each run.
typedef struct { Tape *tape, mark; void *handle; char *bytes; } Recording;

typedef struct {
  size_t n, element;  // An element is a float or a double.
  double epsilon;
  void *frame;
  Tangent *tangent;
  Half *reverse;
  char *root, *d_root, *residual, *d_residual;
  Recording recording;
} Jacobian;

typedef void Product(Jacobian *, const double *given, double *result);

static void *room(size_t count, size_t size) {
  void *block = calloc(MAX(count, 1), size);
  stop_if(!block, NO_ROOM_FOR_ROOT);
  return block;
}

// `block` has room for all four.
static void place_arrays(Jacobian *j, char *block, const void *root) {
  size_t size = j->n * j->element;
  j->root = memcpy(block, root, size);
  j->d_root = block + size, j->residual = block + 2 * size, j->d_residual = block + 3 * size;
}

static double dot(size_t n, const double *u, const double *v) {
#pragma clang fp reassociate(on)
  double sum = 0;
  EACH(i, n) sum += u[i] * v[i];
  return sum;
}

static double norm(size_t n, const double *v) { return __builtin_sqrt(dot(n, v, v)); }

// It is NaN if an element is.
static double largest(size_t n, const double *v) {
  double most = 0;
  EACH(i, n) most = ABS(v[i]) > most || v[i] != v[i] ? ABS(v[i]) : most;
  return most;
}

static void add_multiple(size_t n, double factor, const double *v, double *sum) {
  EACH(i, n) sum[i] += factor * v[i];
}

// Numbers of either sign and of a size from 1 to 2, the same in each run.
static void scatter_noise(size_t n, double *v, uint64_t state) {
  EACH(i, n) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    v[i] = (1 + (state >> 41) * 0x1p-23) * (state >> 40 & 1 ? 1 : -1);  // exact in a float
  }
}

static void narrow(const Jacobian *j, const double *from, void *to) {
  if (j->element == sizeof(double)) memcpy(to, from, j->n * sizeof(double));
  else EACH(i, j->n) ((float *)to)[i] = from[i];
}

static void widen(const Jacobian *j, const void *from, double *to) {
  if (j->element == sizeof(double)) memcpy(to, from, j->n * sizeof(double));
  else EACH(i, j->n) to[i] = ((const float *)from)[i];
}

// It reads the residual's arguments, so it is right only until the solver's caller goes on.
static void multiply(Jacobian *j, const double *given, double *result) {
  narrow(j, given, j->d_root);
  j->tangent(j->frame, j->root, j->d_root, j->residual, j->d_residual);
  widen(j, j->d_residual, result);
}

typedef enum { COUNT, SAVE, RESTORE } Transfer;

static size_t transfer_run(void *start, void *end, char *bytes, size_t at, Transfer how) {
  size_t size = (char *)end - (char *)start;
  if (how == SAVE) memcpy(bytes + at, start, size);
  if (how == RESTORE) memcpy(start, bytes + at, size);
  return at + size;
}

// Goes through all that the tape held at the mark, and gives its size.
static size_t transfer(Recording *r, Transfer how) {
  const Tape *mark = &r->mark;
  char *first_end = mark->used ? (char *)r->tape + HEAP_BUFFER : mark->next;
  size_t at = transfer_run(r->tape + 1, first_end, r->bytes, 0, how);
  for (Chunk *chunk = mark->used; chunk; chunk = chunk->next) {
    char *end = chunk == mark->used ? mark->next : (char *)chunk + chunk->size;
    at = transfer_run(chunk + 1, end, r->bytes, at, how);
  }
  for (Tracked *block = mark->tracked; block; block = block->next)
    at = transfer_run(block + 1, (char *)(block + 1) + block->size, r->bytes, at, how);
  return at;
}

static void record(Jacobian *j, Half *forward) {
  Recording *r = &j->recording;
  r->tape = create_tape();
  memset(j->d_root, 0, j->n * j->element);
  memset(j->d_residual, 0, j->n * j->element);
  r->handle = forward(j->frame, j->root, j->d_root, j->residual, j->d_residual, r->tape);
  r->mark = *r->tape;
  r->bytes = room(transfer(r, COUNT), 1);
  transfer(r, SAVE);
}

// It reads only the recording, so it is right at any later time.
static void multiply_transposed(Jacobian *j, const double *given, double *result) {
  Recording *r = &j->recording;
  narrow(j, given, j->d_residual);
  memset(j->d_root, 0, j->n * j->element);
  j->reverse(j->frame, j->root, j->d_root, j->residual, j->d_residual, r->handle);
  widen(j, j->d_root, result);
  rewind_tape(r->tape, &r->mark);
  transfer(r, RESTORE);
}

// Frees all that products need.
static void forget(Jacobian *j) {
  if (j->recording.tape) release_tape(j->recording.tape);
  free(j->recording.bytes);
  free(j->root);
  j->recording = (Recording){0}, j->root = NULL;
}

static bool is_symmetric(Jacobian *j) {
  size_t n = j->n;
  double *u = room(n, 4 * sizeof(double)), *v = u + n, *ju = v + n, *jv = ju + n;
  scatter_noise(n, u, 1), scatter_noise(n, v, 2);
  multiply(j, u, ju), multiply(j, v, jv);
  long double difference = 0;
  EACH(i, n) difference += u[i] * jv[i] - v[i] * ju[i];
  bool result = ABS((double)difference) <= 64 * j->epsilon * (norm(n, ju) + norm(n, jv));
  free(u);
  return result;
}
