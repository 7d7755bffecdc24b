// What the bodies of linear algebra share, whatever the type of their elements.
#include "../prelude.h"

#pragma STDC CX_LIMITED_RANGE ON

typedef _Bool bool;

#define PASTE(a, b) a##b
#define JOINED(a, b) PASTE(a, b)
#define QUOTE(a) #a
#define QUOTED(a) QUOTE(a)

// A function or a type of the current element's, and its name as a string.
#define F(name) JOINED(P, name)
#define TYPED(name) QUOTED(P) name
#define OURS(symbol) __asm__("gradalog." symbol) __attribute__((nothrow))
#define PRIMITIVE(name) OURS(BLAS_FILE "." TYPED(name))

// Each goes before a body.
#define DEFINE(name, ...) __VA_ARGS__ PRIMITIVE(name); __VA_ARGS__
#define DEFINE_SUBSTITUTE(name, ...)                                                               \
  INLINE __VA_ARGS__ __asm__("gradalog_" SYMBOL(name)); __VA_ARGS__
#define NOINLINE __attribute__((noinline))

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ABS(x) __builtin_elementwise_abs(x)

void stop_if(bool condition, const char *message) OURS("stop_if");
void *allocate_buffer(size_t) OURS("buffer.allocate") __attribute__((malloc));
void free_buffer(void *) OURS("buffer.free");

// Whether the integers of a library with Fortran's interface have 64 bits.
bool is_wide(void) OURS(BLAS_FILE ".is_wide") __attribute__((const));

// Whether the number has a derivative in any of the requests that reach this call.
bool has_derivative(double) __asm__("gradalog.has_derivative") __attribute__((const, nothrow));

// A product that is zero when its first factor is, and so are the terms of its derivative.
double strong_double(double, double) __asm__("gradalog.scale.f64") __attribute__((const, nothrow));
float strong_float(float, float) __asm__("gradalog.scale.f32") __attribute__((const, nothrow));
#define STRONG_PRODUCT(a, b) _Generic((R)0, float: strong_float, double: strong_double)(a, b)

// Whether the number is this one, and would be in a small change of the inputs too. The
// comparison comes last: behind it, LLVM would put the number for `x`, and so lose its slope.
#define IS_ALWAYS(x, number) ((__builtin_constant_p(x) || !has_derivative(x)) && (x) == (number))

// A form says which matrix the stored numbers stand for. As the target of a product it means the
// transposed map: only that part is added to, and a symmetric one also gets its mirror image.
enum {
  GENERAL = 0,
  LOWER = 1,       // of the stored numbers, only this triangle counts
  UPPER = 2,
  STRICT = 4,      // without its diagonal
  UNIT = 8,        // with ones for its diagonal
  SYMMETRIC = 16,  // and mirrored
  TRANSPOSED = 32,
  CONJUGATED = 64,
  STRONG = 128,    // its zeros stay zero against an infinity or a NaN, as a derivative's do
  INVALID = 256,   // the caller has passed an option that BLAS does not know
  TRIANGULAR = LOWER | UPPER,
};

#define UNKNOWN_OPTION                                                                             \
  "gradalog: a routine of BLAS or LAPACK is given an option that it does not know\n"

// The forms that Fortran's letters stand for.
static INLINE long operation_of(char letter) {
  letter |= 32;
  if (letter == 'c') return TRANSPOSED | CONJUGATED;
  return letter == 'n' ? GENERAL : letter == 't' ? TRANSPOSED : INVALID;
}
static INLINE long choice_of(char letter, char first, long meaning, char second, long other) {
  return (letter | 32) == first ? meaning : (letter | 32) == second ? other : INVALID;
}
static INLINE long triangle_of(char letter) { return choice_of(letter, 'l', LOWER, 'u', UPPER); }
static INLINE long diagonal_of(char letter) { return choice_of(letter, 'u', UNIT, 'n', GENERAL); }

// A product from the right is that from the left, of the transposes.
static INLINE long side_of(char letter) { return choice_of(letter, 'l', GENERAL, 'r', TRANSPOSED); }

// The layouts of CBLAS and LAPACKE.
enum { ROW_MAJOR = 101, COLUMN_MAJOR };

// A matrix in rows is its transpose in columns.
static INLINE long in_layout(int order, long form) {
  if (order != ROW_MAJOR) return order == COLUMN_MAJOR ? form : form | INVALID;
  return form ^ TRANSPOSED ^ (form & TRIANGULAR ? TRIANGULAR : 0);
}
