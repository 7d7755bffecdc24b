// refuse: `square` overwrites its input, which its reverse function reads
// refuse: the reverse function of `advance` reads memory of unknown extent
// refuse: the custom rule of `dot` uses the shadow of a pointer that has none
// refuse: uses the global `gain` by name
// refuse: uses the global `result` by name
// refuse: `swap_reverse` does not fit .* passes no derivative inside
// refuse: `total_reverse` does not fit .* must take the shadow of a struct by pointer
// refuse: `half_forward` does not fit .* must return a struct of the result and its tangent
// refuse: `twice` has two custom rules
typedef struct { double *state; } holder;
typedef struct { double a, b, c; } triple;
typedef struct { double value; float tangent; } odd;
typedef float pair __attribute__((vector_size(16)));

extern int enzyme_const;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
#define RULE(f) void *__enzyme_register_gradient_##f[3] = {f, f##_augment, f##_reverse}

void square(double *x) { *x *= *x; }
void square_augment(double *x, double *dx) { square(x); }
void square_reverse(double *x, double *dx) { *dx *= 2 * *x; }
RULE(square);

void advance(double *from, double *to), advance_augment(double *, double *, double *, double *);
void advance_reverse(double *, double *, double *, double *);
RULE(advance);
void there_and_back(double *a, double *b) { advance(a, b), advance(b, a); }

double dot(const double *w, double x) { return *w * x; }
double dot_augment(const double *w, double *dw, double x) { return dot(w, x); }
double dot_reverse(const double *w, double *dw, double x, double seed) {
  return *dw += x * seed, *w * seed;
}
RULE(dot);

double gain, result;
double like_log(double x) { return result = gain * x; }
void *__enzyme_function_like_log[2] = {like_log, "log"};
double through_globals(double x) {
  gain = x;
  return like_log(x) + result;
}

float swap(pair p) { return p[1]; }
float swap_augment(pair p) { return p[1]; }
void swap_reverse(pair p, float seed) {}
RULE(swap);
double swapped(double x) { return swap((pair){x, x}); }

double total(triple t) { return t.a + t.b + t.c; }
double total_augment(triple t, triple dt) { return total(t); }
void total_reverse(triple t, triple dt, double seed) { dt.a += seed; }
RULE(total);
double totalled(double x) { return total((triple){x, x, x}); }

double half(double x) { return x / 2; }
odd half_forward(double x, double dx) { return (odd){x / 2, dx / 2}; }
void *__enzyme_register_derivative_half[2] = {half, half_forward};

double twice(double x) { return 2 * x; }
double one_way(double x, double seed) { return 2 * seed; }
double another(double x, double seed) { return seed + seed; }
void *__enzyme_register_gradient_twice[3] = {twice, twice, one_way};
void *__enzyme_register_gradient_again[3] = {twice, twice, another};

int main(void) {
  double a = 1, da = 1, b = 1, db = 1;
  __enzyme_autodiff(square, &a, &da);
  __enzyme_autodiff(there_and_back, &a, &da, &b, &db);
  __enzyme_autodiff(dot, enzyme_const, &a, 1.0);
  __enzyme_autodiff(through_globals, 1.0);
  __enzyme_autodiff(swapped, 1.0);
  __enzyme_autodiff(totalled, 1.0);
  __enzyme_fwddiff(half, 1.0, 1.0);
  __enzyme_autodiff(twice, 1.0);
}
