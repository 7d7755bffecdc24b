// Makes plans that show their arrays, and tells what any plan does.
//
// FFTW has no function that gives a plan's arrays, and a plan is mostly made where no substitute
// sees it. So these are the structs of FFTW 3.3, and any other version stops the program.

typedef struct { int rank; struct { extent n, in_step, out_step; } axes[]; } Tensor;
enum { COMPLEX_PROBLEM = 1, REAL_PROBLEM, MIXED_PROBLEM };
typedef struct {
  const int *family;
  const Tensor *sizes, *repeats;
  union {
    struct { Real *in[2], *out[2]; } complex;  // the real and the imaginary parts
    struct { Real *in, *out; int kind; } real;
    struct { Real *real[2], *complex[2]; int kind; } mixed;  // `real` has the even and the odd ones
    Real *arrays[4];
  };
} Problem;
struct Plan { void *steps; const Problem *problem; int sign; };

// To FFTW, and so outside the request too, this is a plan. It is far larger than one of FFTW's,
// by which the two are told apart.
typedef struct { Plan plan; long spare; Real *in, *out; char rest[208]; } OwnPlan;

size_t malloc_usable_size(const void *);
void *calloc(size_t, size_t);

static void check_version(void) {
  stop_if(__builtin_strncmp(FFTW(version), "fftw-3.3", 8),
          "gradalog: the derivative of a transform needs version 3.3 of FFTW itself\n");
}

DEFINE("new_plan", OwnPlan *new_plan(size_t size)) {
  OwnPlan *block = calloc(1, size);
  stop_if(!block, "gradalog: out of memory for a plan of FFTW's\n");
  return block;
}

// A shadow, or a block for which planning failed, has no steps.
DEFINE("free_plan", void free_plan(Plan *plan)) {
  if (!plan || !plan->steps) return free(plan);
  lock(&planner), FFTW(destroy_plan)(plan), unlock(&planner);
}

// The planner's trials overwrite the arrays, which the reverse sweep may yet read.
static Real *saved(const Real *array, size_t size) {
  return array ? __builtin_memcpy(allocate_buffer(size), array, size) : 0;
}
static void restore(Real *array, Real *copy, size_t size) {
  if (copy) __builtin_memcpy(array, copy, size), free_buffer(copy);
}

DEFINE("plan", int fill_plan(Plan *own, long kind, long n, Real *in, Real *out, unsigned flags)) {
  check_version();
  int has_trials = n > 0 && !(flags & ESTIMATE);
  size_t in_size = inputs_of(kind, n) * sizeof(Real), out_size = outputs_of(kind, n) * sizeof(Real);
  Real *old_in = saved(has_trials ? in : 0, in_size), *old_out = saved(has_trials ? out : 0, out_size);
  lock(&planner);
  Plan *made = make_plan(kind, n, in, out, flags);
  unlock(&planner);
  restore(in, old_in, in_size), restore(out, old_out, out_size);
  *own = made ? *made : (Plan){0};
  free(made);
  return !!made;
}

typedef struct {
  long kind, n, inputs, outputs;
  long is_own;
  long in_index, out_index;  // among the problem's arrays
} Shape;

// Each of these gives whether the plan is of one transform, on arrays without gaps.

static int read_complex(const Plan *plan, extent in_step, extent out_step, Shape *shape) {
  Real *const *arrays = plan->problem->arrays;
  int swapped = plan->sign > 0;  // A backward transform is a forward one with the parts exchanged.
  shape->kind = swapped ? BACKWARD : FORWARD, shape->in_index = swapped, shape->out_index = 2 + swapped;
  return (shape->n == 1 || (in_step == 2 && out_step == 2)) &&
         arrays[!swapped] == arrays[swapped] + 1 && arrays[3 - swapped] == arrays[2 + swapped] + 1;
}

static int read_real(const Problem *problem, extent in_step, extent out_step, Shape *shape) {
  int kind = problem->sizes->rank ? problem->real.kind : 0;
  shape->kind = kind == 0 ? R2HC : kind == 4 ? HC2R : kind - 8 + DHT, shape->out_index = 1;
  return (shape->n == 1 || (in_step == 1 && out_step == 1)) && (kind % 4 == 0 || kind > 8);
}

static int read_mixed(const Problem *problem, extent in_step, extent out_step, Shape *shape) {
  int is_forward = problem->mixed.kind == 0;
  shape->kind = is_forward ? R2C : C2R, shape->in_index = 2 * !is_forward, shape->out_index = 2 * is_forward;
  return (shape->n == 1 || (in_step == 2 && out_step == 2 && problem->arrays[1] == problem->arrays[0] + 1)) &&
         problem->arrays[3] == problem->arrays[2] + 1;
}

DEFINE("shape", void read_shape(const Plan *plan, Shape *shape)) {
  check_version();
  const Problem *problem = plan->problem;
  int family = *problem->family, rank = problem->sizes->rank;
  int is_known = (rank == 0 || rank == 1) && problem->repeats->rank == 0;
  if (is_known) {
    const Tensor *sizes = problem->sizes;
    *shape = (Shape){.n = rank ? sizes->axes->n : 1, .is_own = malloc_usable_size(plan) >= sizeof(OwnPlan)};
    extent in_step = rank ? sizes->axes->in_step : 0, out_step = rank ? sizes->axes->out_step : 0;
    is_known = family == COMPLEX_PROBLEM ? read_complex(plan, in_step, out_step, shape)
               : family == REAL_PROBLEM  ? read_real(problem, in_step, out_step, shape)
                                         : family == MIXED_PROBLEM && read_mixed(problem, in_step, out_step, shape);
  }
  stop_if(!is_known, "gradalog: a plan of FFTW's has several dimensions, several transforms or a stride, "
                     "and so no derivative; use one-dimensional plans in a loop\n");
  shape->inputs = inputs_of(shape->kind, shape->n), shape->outputs = outputs_of(shape->kind, shape->n);
}

// A plan for unaligned arrays has a tag in their addresses.
DEFINE("array", INLINE Real *kept_array(Real *tagged)) {
  return (Real *)((char *)tagged - (size_t)tagged % 4);
}
