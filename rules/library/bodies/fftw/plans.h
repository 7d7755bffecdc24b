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

#define TOO_MANY_DIMENSIONS                                                                        \
  "gradalog: a plan of FFTW's has too many dimensions, several transforms or a stride, and so no " \
  "derivative; use simpler plans in a loop\n"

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

DEFINE("plan", int fill_plan(Plan *own, Real *in, Real *out, unsigned flags, TAKES_TRANSFORM)) {
  check_version();
  int has_trials = planes > 0 && rows > 0 && n > 0 && !(flags & ESTIMATE);
  size_t in_size = inputs_of(TAKEN) * sizeof(Real), out_size = outputs_of(TAKEN) * sizeof(Real);
  Real *old_in = saved(has_trials ? in : 0, in_size);
  Real *old_out = saved(has_trials ? out : 0, out_size);
  lock(&planner);
  Plan *made = make_plan(TAKEN, in, out, flags);
  unlock(&planner);
  restore(in, old_in, in_size), restore(out, old_out, out_size);
  *own = made ? *made : (Plan){0};
  free(made);
  return !!made;
}

typedef struct {
  Transform transform;
  long inputs, outputs;
  long is_own;
  long in_index, out_index;  // among the problem's arrays
} Shape;

// Each of these gives whether the numbers lie as they do for the plans that the substitutes make.

static int read_complex(const Plan *plan, Shape *shape) {
  Real *const *arrays = plan->problem->arrays;
  int swapped = plan->sign > 0;  // A backward transform is a forward one with the parts exchanged.
  shape->transform.kind = swapped ? BACKWARD : FORWARD;
  shape->in_index = swapped, shape->out_index = 2 + swapped;
  return arrays[!swapped] == arrays[swapped] + 1 && arrays[3 - swapped] == arrays[2 + swapped] + 1;
}

static int read_real(const Problem *problem, Shape *shape) {
  int kind = problem->sizes->rank ? problem->real.kind : 0;
  shape->transform.kind = kind == 0 ? R2HC : kind == 4 ? HC2R : kind - 8 + DHT;
  shape->out_index = 1;
  return problem->sizes->rank <= 1 && (kind % 4 == 0 || kind > 8);
}

static int read_mixed(const Problem *problem, Shape *shape) {
  Real *const *arrays = problem->arrays;
  int is_forward = problem->mixed.kind == 0;
  shape->transform.kind = is_forward ? R2C : C2R;
  shape->transform.is_padded = arrays[0] == arrays[2] && problem->sizes->rank > 1;
  shape->in_index = 2 * !is_forward, shape->out_index = 2 * is_forward;
  return (shape->transform.n == 1 || arrays[1] == arrays[0] + 1) && arrays[3] == arrays[2] + 1;
}

static int has_no_gaps(const Tensor *sizes, Transform t) {
  extent in_step = t.kind < FORWARD ? 1 : 2, out_step = in_step;
  for (int axis = sizes->rank - 1; axis >= 0; axis--) {
    extent n = sizes->axes[axis].n;
    if (n > 1 && (sizes->axes[axis].in_step != in_step || sizes->axes[axis].out_step != out_step))
      return 0;
    if (axis == sizes->rank - 1) in_step = row_length(t, 0), out_step = row_length(t, 1);
    else in_step *= n, out_step *= n;
  }
  return 1;
}

static int read_problem(const Plan *plan, Shape *shape) {
  const Problem *problem = plan->problem;
  int family = *problem->family, rank = problem->sizes->rank;
  if (rank > 3 || problem->repeats->rank) return 0;
  long sizes[] = {1, 1, 1};
  for (int axis = 0; axis < rank; axis++) sizes[3 - rank + axis] = problem->sizes->axes[axis].n;
  *shape = (Shape){{0, sizes[0], sizes[1], sizes[2]}};
  int is_plain = family == COMPLEX_PROBLEM ? read_complex(plan, shape)
                 : family == REAL_PROBLEM  ? read_real(problem, shape)
                                           : family == MIXED_PROBLEM && read_mixed(problem, shape);
  return is_plain && has_no_gaps(problem->sizes, shape->transform);
}

DEFINE("shape", void read_shape(const Plan *plan, Shape *shape)) {
  check_version();
  stop_if(!read_problem(plan, shape), TOO_MANY_DIMENSIONS);
  shape->inputs = inputs_of(shape->transform), shape->outputs = outputs_of(shape->transform);
  shape->is_own = malloc_usable_size(plan) >= sizeof(OwnPlan);
}

// A plan for unaligned arrays has a tag in their addresses.
DEFINE("array", INLINE Real *kept_array(Real *tagged)) {
  return (Real *)((char *)tagged - (size_t)tagged % 4);
}
