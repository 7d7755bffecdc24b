// What differentiated code calls in place of FFTW's functions. fftw.dl describes the primitives.
#include "library.h"

#include "plans.h"
#include "transform.h"

INLINE void *SUBSTITUTE(alloc_real)(size_t count) { return FFTW(malloc)(count * sizeof(Real)); }
INLINE void *SUBSTITUTE(alloc_complex)(size_t count) { return FFTW(malloc)(2 * count * sizeof(Real)); }

static INLINE Plan *own_plan(long kind, long n, Real *in, Real *out, unsigned flags) {
  OwnPlan *own = new_plan(sizeof *own);
  own->in = in, own->out = out;
  if (fill_plan(&own->plan, kind, n, in, out, flags)) return &own->plan;
  free_plan(&own->plan);
  return 0;
}

INLINE Plan *SUBSTITUTE(plan_dft_1d)(int n, Real *in, Real *out, int sign, unsigned flags) {
  return own_plan(sign < 0 ? FORWARD : BACKWARD, n, in, out, flags);
}
INLINE Plan *SUBSTITUTE(plan_dft_r2c_1d)(int n, Real *in, Real *out, unsigned flags) {
  return own_plan(R2C, n, in, out, flags);
}
INLINE Plan *SUBSTITUTE(plan_dft_c2r_1d)(int n, Real *in, Real *out, unsigned flags) {
  return own_plan(C2R, n, in, out, flags);
}
INLINE Plan *SUBSTITUTE(plan_r2r_1d)(int n, Real *in, Real *out, int kind, unsigned flags) {
  return own_plan(kind, n, in, out, flags);
}
INLINE void SUBSTITUTE(destroy_plan)(Plan *plan) { free_plan(plan); }

// The arrays are found by plain loads, so their shadows are found as any pointer's are.
INLINE void SUBSTITUTE(execute)(const Plan *plan) {
  Shape shape;
  read_shape(plan, &shape);
  Real *in, *out;
  if (shape.is_own) in = ((const OwnPlan *)plan)->in, out = ((const OwnPlan *)plan)->out;
  else in = plan->problem->arrays[shape.in_index], out = plan->problem->arrays[shape.out_index];
  transform(plan, shape.kind, shape.n, shape.inputs, kept_array(in), shape.outputs, kept_array(out));
}

#define ON_NEW_ARRAYS(name)                                                       \
  INLINE void SUBSTITUTE(name)(const Plan *plan, Real *in, Real *out) {           \
    Shape shape;                                                                  \
    read_shape(plan, &shape);                                                     \
    transform(plan, shape.kind, shape.n, shape.inputs, in, shape.outputs, out);   \
  }
ON_NEW_ARRAYS(execute_dft) ON_NEW_ARRAYS(execute_dft_r2c) ON_NEW_ARRAYS(execute_dft_c2r)
ON_NEW_ARRAYS(execute_r2r)
