// What the parts of mpi.c share.
#include <limits.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../lock.h"

#define INLINE __attribute__((always_inline))
#define DEFINE(name, ...) \
  __VA_ARGS__ __asm__("gradalog.mpi." name) __attribute__((nothrow, nomerge)); __VA_ARGS__
// All derivatives of a process share the variable, on whatever thread they run.
#define SHARED(name) name __asm__("gradalog_mpi_" #name) = {0}

void stop_if(_Bool condition, const char *message) __asm__("gradalog.stop_if")
    __attribute__((nothrow));
_Bool has_derivative(double) __asm__("gradalog.has_derivative") __attribute__((nothrow));
void *allocate_buffer(size_t) __asm__("gradalog.buffer.allocate") __attribute__((nothrow, malloc));
void free_buffer(void *) __asm__("gradalog.buffer.free") __attribute__((nothrow));

#define STOP_IF(condition, message) stop_if(condition, "gradalog: " message "\n")

static void check(int code) {
  STOP_IF(code != MPI_SUCCESS,
          "a call of MPI failed in a derivative, which cannot go on after that");
}

static void *obtained(void *block) {
  STOP_IF(!block, "out of memory for the derivative of a message");
  return block;
}
static void *zeros(size_t size) { return obtained(calloc(1, size + !size)); }

static int as_count(long number) {
  STOP_IF(number > INT_MAX, "the derivative of a message has more than 2^31 elements; split it");
  return number;
}

// A communicator, a datatype or an operation. It is a pointer in one library and an int in another.
typedef long Handle;
#define COMM(handle) ((MPI_Comm)(handle))
#define TYPE(handle) ((MPI_Datatype)(handle))

// What a message holds. For floats it is their size.
enum { BYTES = -1, INTEGERS, FLOATS = 4, DOUBLES = 8 };

// The type is one of those that cannot hold a float.
#define IS_INTEGER(type)                                                                           \
  ((type == MPI_INT) | (type == MPI_UNSIGNED) | (type == MPI_LONG) | (type == MPI_UNSIGNED_LONG) | \
   (type == MPI_LONG_LONG) | (type == MPI_UNSIGNED_LONG_LONG) | (type == MPI_SHORT) |              \
   (type == MPI_UNSIGNED_SHORT) | (type == MPI_INT16_T) | (type == MPI_UINT16_T) |                 \
   (type == MPI_INT32_T) | (type == MPI_UINT32_T) | (type == MPI_INT64_T) |                        \
   (type == MPI_UINT64_T) | (type == MPI_C_BOOL) | (type == MPI_CXX_BOOL) | (type == MPI_AINT) |   \
   (type == MPI_OFFSET) | (type == MPI_COUNT) | (type == MPI_2INT) | (type == MPI_INTEGER) |       \
   (type == MPI_LOGICAL) | (type == MPI_2INTEGER))

DEFINE("rank", int rank_in(Handle comm)) {
  int rank;
  check(MPI_Comm_rank(COMM(comm), &rank));
  return rank;
}

DEFINE("ranks", int ranks_in(Handle comm)) {
  int ranks;
  check(MPI_Comm_size(COMM(comm), &ranks));
  return ranks;
}
