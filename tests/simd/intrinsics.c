// SSE, AVX2 and FMA by hand. Floats are compared more loosely, so most of it is in doubles.
#ifdef SINGLE
#define STEP 0x1p-9
#define TOLERANCE 2e-3
#else
#define STEP 1e-5
#define TOLERANCE 1e-7
#endif
#include "check.h"
#include <immintrin.h>

#define APART static __attribute__((noinline))
#define PUT(vector) \
  do { \
    __auto_type lanes = (vector); \
    for (unsigned i = 0; i < sizeof lanes / sizeof lanes[0]; i++) *out++ = lanes[i]; \
  } while (0)

static volatile int hidden[8] = {5, 2, 7, 0, 3, 3, 6, 1}, rest = 3;
static const int tail[16] = {-1, -1, -1, -1, -1, -1, -1, -1};

static __m256i indices(void) {
  return _mm256_setr_epi32(hidden[0], hidden[1], hidden[2], hidden[3], hidden[4], hidden[5],
                           hidden[6], hidden[7]);
}

#ifdef SINGLE
APART __m128 choose(__m128 mask, __m128 a, __m128 b) {
  return _mm_or_ps(_mm_and_ps(mask, a), _mm_andnot_ps(mask, b));
}

static __m256 exponential(__m256 x) {
  __m256 magic = _mm256_set1_ps(0x1.8000fep23f);
  __m256 shifted = _mm256_fmadd_ps(x, _mm256_set1_ps(M_LOG2E), magic);
  __m256 r = x - (shifted - magic) * (float)M_LN2;
  __m256 scale = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(shifted), 23));
  return scale * (1 + r * (1 + r * (0.5f + r / 6)));
}

static __m128 scaled(__m128 x, __m128 by) {
  __m128i exponent = _mm_slli_epi32(_mm_cvtps_epi32(by), 23);
  return _mm_castsi128_ps(_mm_add_epi32(_mm_castps_si128(x), exponent));
}

static __m128 logarithm(__m128 x) {
  __m128i bits = _mm_castps_si128(x);
  __m128 e = _mm_cvtepi32_ps(_mm_sub_epi32(_mm_srli_epi32(bits, 23), _mm_set1_epi32(127)));
  bits = _mm_or_si128(_mm_and_si128(bits, _mm_set1_epi32(0x7fffff)), _mm_set1_epi32(0x3f800000));
  __m128 m = _mm_castsi128_ps(bits), big = _mm_cmpgt_ps(m, _mm_set1_ps(1.5f));
  m = m - _mm_and_ps(big, m * 0.5f) - 1;
  return (e + _mm_and_ps(big, _mm_set1_ps(1))) * (float)M_LN2 + m * (1 - m * (0.5f - m / 3));
}

static int kernel(const double *x, double *y) {
  double *out = y;
  float f[N], kept[8];
  for (int i = 0; i < N; i += 4) _mm_storeu_ps(f + i, _mm256_cvtpd_ps(_mm256_loadu_pd(x + i)));
  __m256 a = _mm256_loadu_ps(f), b = _mm256_loadu_ps(f + 8);
  __m128 c = _mm_loadu_ps(f), d = _mm_loadu_ps(f + 12), r;
  __m256i mask = _mm256_loadu_si256((const __m256i *)(tail + 8 - rest));
  PUT(_mm256_max_ps(a, b) * _mm256_min_ps(b, a * a));
  PUT(_mm_max_ss(c, d) * _mm_min_ss(d, c));
  PUT(_mm256_hadd_ps(a, b) * _mm256_hsub_ps(b, a));
  PUT(_mm256_fmaddsub_ps(a, b, _mm256_addsub_ps(b, a)));
  PUT(_mm256_dp_ps(a, b, 0xb5));
  PUT(_mm256_blendv_ps(a, b * b, a - 1));
  PUT(_mm256_permutevar_ps(a, indices()) * _mm256_permutevar8x32_ps(b, indices()));
  PUT(_mm_insert_ps(c, d, 0x98));
  PUT(_mm256_mask_i32gather_ps(a, f + 4, indices(), _mm256_castsi256_ps(mask), 4));
  PUT(_mm_i64gather_ps(f, _mm_set_epi64x(hidden[0], hidden[1]), 8));
  _mm256_storeu_ps(kept, b);
  _mm256_maskstore_ps(kept, mask, _mm256_maskload_ps(f + N - 3, mask) * a);
  PUT(_mm256_loadu_ps(kept));
  PUT(_mm256_and_ps(a * b, _mm256_castsi256_ps(mask)));
  r = _mm_rcp_ps(c);
  PUT(r * (2 - c * r));
  r = _mm_rsqrt_ps(d);
  PUT(r * (1.5f - 0.5f * d * r * r));
  r = _mm_rcp_ss(c);
  PUT(r * (2 - c * r));
  PUT(_mm_cvtsd_ss(c, _mm_loadu_pd(x + 5)) * _mm_cvtpd_ps(_mm_loadu_pd(x + 6)));
  PUT(_mm_floor_ss(c, d * 3) * c);
  PUT(choose(_mm_cmplt_ps(c, d), c * d, _mm_sqrt_ps(-c * _mm_set_ps(-1, 1, -1, 1))));
  PUT(exponential(a - b));
  PUT(scaled(c, d * 2.5f));
  PUT(logarithm(d * 10));
  __asm__("vmaxps %2, %1, %0" : "=x"(r) : "x"(c), "x"(d));
  PUT(r * r);
  return out - y;
}
#else
APART __m256d choose(__m256d mask, __m256d a, __m256d b) {
  return _mm256_or_pd(_mm256_and_pd(mask, a), _mm256_andnot_pd(mask, b));
}

static __m256d mantissa(__m256d x) {
  __m256d kept = _mm256_and_pd(x, _mm256_castsi256_pd(_mm256_set1_epi64x(0x800fffffffffffff)));
  return _mm256_or_pd(_mm256_permute_pd(kept, 5), _mm256_set1_pd(0.5));
}

static __m256d scaled(__m256d x, __m256d by) {
  __m256i exponent = _mm256_slli_epi64(_mm256_cvtepi32_epi64(_mm256_cvttpd_epi32(by)), 52);
  return _mm256_castsi256_pd(_mm256_add_epi64(_mm256_castpd_si256(x), exponent));
}

static int kernel(const double *x, double *y) {
  double *out = y, kept[4];
  __m256d a = _mm256_loadu_pd(x), b = _mm256_loadu_pd(x + 4), total = a;
  __m128d c = _mm_loadu_pd(x + 8), d = _mm_loadu_pd(x + 12), r = c, swap;
  __m256i mask = _mm256_loadu_si256((const __m256i *)(tail + 8 - 2 * rest));
  __m128i at = _mm256_castsi256_si128(indices());
  PUT(_mm256_max_pd(a, b) * _mm256_min_pd(b, a * a));
  PUT(_mm_max_sd(c, d) * _mm_min_sd(c, d));
  PUT(_mm_max_pd(_mm_set1_pd(NAN), c));
  PUT(_mm256_hadd_pd(a, b) * _mm256_hsub_pd(b, a));
  PUT(_mm256_fmsubadd_pd(a, b, _mm256_addsub_pd(b, a)));
  PUT(_mm_dp_pd(c, d, 0x32) + _mm_dp_pd(c, c, 0x23));
  PUT(_mm256_blendv_pd(a, b * b, a - 1));
  PUT(_mm256_permutevar_pd(a, _mm256_cvtepi32_epi64(at)));
  PUT(_mm256_i32gather_pd(x + 3, at, 8) * a);
  PUT(_mm_mask_i32gather_pd(c, x, at, _mm_sub_pd(c, d), 8));
  _mm256_storeu_pd(kept, b);
  _mm256_maskstore_pd(kept, mask, _mm256_maskload_pd(x + N - 3, mask) * a);
  PUT(_mm256_loadu_pd(kept));
  PUT(_mm256_round_pd(a * 3, _MM_FROUND_TO_ZERO) * b);
  PUT(_mm_ceil_sd(c, d * 2) * d * _mm_cvtsd_si32(c));
  PUT(_mm_and_pd(_mm_cmpgt_sd(c, d), _mm_move_sd(_mm_setzero_pd(), d)));
  PUT(c * (double)(_mm256_movemask_pd(a - b) + _mm256_testz_pd(a, b) + _mm_comilt_sd(c, d)));
  PUT(choose(_mm256_cmp_pd(a, b, _CMP_LT_OQ), a * b, b / a));
  PUT(_mm256_or_pd(a, _mm256_cmp_pd(a, b, _CMP_UNORD_Q)));
  PUT(_mm256_xor_pd(a, _mm256_and_pd(_mm256_xor_pd(a - b, b), _mm256_set1_pd(-0.0))));
  PUT(mantissa(a * -1e5));
  PUT(scaled(a, b * 5));
  PUT(_mm_castsi128_pd(_mm_shuffle_epi32(_mm_castpd_si128(c * d), 0x4e)));
  PUT(_mm_castsi128_pd(_mm_lddqu_si128((const __m128i *)(x + 1))) * c);
  swap = _mm_and_pd(_mm_xor_pd(c, d), _mm_cmplt_pd(c, d));
  PUT(_mm_xor_pd(c, swap) / _mm_xor_pd(d, swap));
  __asm__("minpd %1, %0" : "+x"(r) : "x"(d));
  __asm__("" : "+x"(r), "+x"(c));
  PUT(r * c);
  for (int i = 0; i < rest; i++) total = _mm256_max_pd(total, _mm256_loadu_pd(x + 4 * i + 4)) * 0.9;
  PUT(total);
  return out - y;
}
#endif

int main(void) { return check(); }
