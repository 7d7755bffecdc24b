// Derivatives cross between functions that differ in their target or their calling convention.
#include "../expect.h"

typedef double four __attribute__((vector_size(32)));
typedef struct { double lane[4]; } lanes;
typedef struct { double value, tangent; } dual;

extern int enzyme_width;
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
lanes __enzyme_fwddiff4(void *, ...), __enzyme_autodiff4(void *, ...);

#define APART __attribute__((noinline))
#define AVX2 __attribute__((target("avx2,fma"), noinline))

APART double plain(double x) { return x * x; }
AVX2 four ramp(double x) { return (four){1, 2, 3, 4} * plain(x); }
AVX2 double wide(double x) { return ramp(x)[3] + ramp(x)[0]; }
APART __attribute__((ms_abi)) double windows(int n, double x) { return n * x * x; }
APART __attribute__((regcall)) double registers(double x, short n) { return n * x * x; }
APART __attribute__((force_align_arg_pointer)) double realigned(double x) { return x * x; }
__attribute__((target_clones("avx2", "default"))) double versions(double x) { return 7 * x * x; }
APART double jumps(double x) {
  if (x < 0) return x;
  __attribute__((musttail)) return plain(x);
}

static double model(double x) {
  return wide(x) + windows(2, x) + registers(x, 3) + realigned(x) + versions(x) + jumps(x);
}

#define MS __attribute__((ms_abi))
MS double ruled(int n, double x) { return n * x; }
MS dual ruled_forward(int n, double x, double dx) { return (dual){n * x, 10 * n * dx}; }
MS double ruled_reverse(int n, double x, double seed) { return 10 * n * seed; }
void *__enzyme_register_derivative_ruled[2] = {(void *)ruled, (void *)ruled_forward};
void *__enzyme_register_gradient_ruled[3] = {(void *)ruled, (void *)ruled, (void *)ruled_reverse};

int main(void) {
  EXPECT(__enzyme_fwddiff((void *)ruled, 3, 2.0, 1.0), 30);
  EXPECT(__enzyme_autodiff((void *)ruled, 3, 2.0), 30);
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  lanes forward = __enzyme_fwddiff4((void *)model, enzyme_width, 4, 3.0, 1.0, 2.0, 3.0, 4.0);
  lanes reverse = __enzyme_autodiff4((void *)model, enzyme_width, 4, 3.0);
  for (int i = 0; i < 4; i++) {
    EXPECT(forward.lane[i], 19 * 6 * (i + 1));
    EXPECT(reverse.lane[i], 19 * 6);
  }
}
