// Products and quotients of long double complex numbers, as in Annex G of the C standard.
// ziglang's runtime returns them in memory, where callers expect them in x87 registers.

#define HIDDEN __attribute__((weak, visibility("hidden")))
#define INFINITE __builtin_infl()

typedef long double real;

static int is_infinite(real a, real b) { return __builtin_isinf(a) || __builtin_isinf(b); }
static int is_finite(real a, real b) { return __builtin_isfinite(a) && __builtin_isfinite(b); }
static real direction(real a) { return __builtin_copysignl(__builtin_isinf(a) ? 1 : 0, a); }

// The caller has tried the plain formula, and got NaN. ziglang's product of __float128 is sound,
// though its quotient is not.
HIDDEN long double _Complex __mulxc3(real a, real b, real c, real d) {
    __float128 wide[] = {a, b, c, d};
    return __builtin_complex(wide[0], wide[1]) * __builtin_complex(wide[2], wide[3]);
}

HIDDEN long double _Complex __divxc3(real a, real b, real c, real d) {
    real exponent = __builtin_logbl(__builtin_fmaxl(__builtin_fabsl(c), __builtin_fabsl(d)));
    int scale = __builtin_isfinite(exponent) ? -(int)exponent : 0;
    c = __builtin_scalbnl(c, scale), d = __builtin_scalbnl(d, scale);
    real norm = c * c + d * d;
    real x = __builtin_scalbnl((a * c + b * d) / norm, scale);
    real y = __builtin_scalbnl((b * c - a * d) / norm, scale);
    if (__builtin_isnan(x) && __builtin_isnan(y)) {
        if (norm == 0 && !(__builtin_isnan(a) && __builtin_isnan(b))) {
            x = __builtin_copysignl(INFINITE, c) * a, y = __builtin_copysignl(INFINITE, c) * b;
        } else if (is_infinite(a, b) && is_finite(c, d)) {
            a = direction(a), b = direction(b);
            x = INFINITE * (a * c + b * d), y = INFINITE * (b * c - a * d);
        } else if (is_infinite(c, d) && is_finite(a, b)) {
            c = direction(c), d = direction(d);
            x = 0 * (a * c + b * d), y = 0 * (b * c - a * d);
        }
    }
    return __builtin_complex(x, y);
}
