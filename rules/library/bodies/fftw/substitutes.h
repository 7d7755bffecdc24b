// What differentiated code calls in place of FFTW's functions. fftw.dl describes the primitives.
#include "library.h"

#include "plans.h"
#include "transform.h"

INLINE void *SUBSTITUTE(alloc_real)(size_t count) { return FFTW(malloc)(count * sizeof(Real)); }
INLINE void *SUBSTITUTE(alloc_complex)(size_t count) { return SUBSTITUTE(alloc_real)(2 * count); }

static INLINE Plan *own_plan(long kind, long planes, long rows, long n, Real *in, Real *out,
                             unsigned flags) {
  OwnPlan *own = new_plan(sizeof *own);
  own->in = in, own->out = out;
  if (fill_plan(&own->plan, in, out, flags, kind, planes, rows, n, 0)) return &own->plan;
  free_plan(&own->plan);
  return 0;
}

#define PLANS(name, kind, ...)                                                                     \
  INLINE Plan *SUBSTITUTE(name##_1d)(int n, Real *in, Real *out, __VA_ARGS__) {                    \
    return own_plan(kind, 1, 1, n, in, out, flags);                                                \
  }                                                                                                \
  INLINE Plan *SUBSTITUTE(name##_2d)(int rows, int n, Real *in, Real *out, __VA_ARGS__) {          \
    return own_plan(kind, 1, rows, n, in, out, flags);                                             \
  }                                                                                                \
  INLINE Plan *SUBSTITUTE(name##_3d)(int planes, int rows, int n, Real *in, Real *out,             \
                                     __VA_ARGS__) {                                                \
    return own_plan(kind, planes, rows, n, in, out, flags);                                        \
  }                                                                                                \
  INLINE Plan *SUBSTITUTE(name)(int rank, const int *n, Real *in, Real *out, __VA_ARGS__) {        \
    stop_if(rank < 1 || rank > 3, TOO_MANY_DIMENSIONS);                                            \
    return own_plan(kind, rank > 2 ? n[0] : 1, rank > 1 ? n[rank - 2] : 1, n[rank - 1], in, out,   \
                    flags);                                                                        \
  }
PLANS(plan_dft, sign < 0 ? FORWARD : BACKWARD, int sign, unsigned flags)
PLANS(plan_dft_r2c, R2C, unsigned flags)
PLANS(plan_dft_c2r, C2R, unsigned flags)

INLINE Plan *SUBSTITUTE(plan_r2r_1d)(int n, Real *in, Real *out, int kind, unsigned flags) {
  return own_plan(kind, 1, 1, n, in, out, flags);
}
INLINE void SUBSTITUTE(destroy_plan)(Plan *plan) { free_plan(plan); }

// The arrays are found by plain loads, so their shadows are found as any pointer's are.
INLINE void SUBSTITUTE(execute)(const Plan *plan) {
  Shape shape;
  read_shape(plan, &shape);
  Real *in, *out;
  if (shape.is_own) in = ((const OwnPlan *)plan)->in, out = ((const OwnPlan *)plan)->out;
  else in = plan->problem->arrays[shape.in_index], out = plan->problem->arrays[shape.out_index];
  transform(plan, shape.inputs, kept_array(in), shape.outputs, kept_array(out),
            MEMBERS(shape.transform));
}

#define ON_NEW_ARRAYS(name)                                                       \
  INLINE void SUBSTITUTE(name)(const Plan *plan, Real *in, Real *out) {           \
    Shape shape;                                                                  \
    read_shape(plan, &shape);                                                     \
    transform(plan, shape.inputs, in, shape.outputs, out, MEMBERS(shape.transform)); \
  }
ON_NEW_ARRAYS(execute_dft) ON_NEW_ARRAYS(execute_dft_r2c) ON_NEW_ARRAYS(execute_dft_c2r)
ON_NEW_ARRAYS(execute_r2r)
