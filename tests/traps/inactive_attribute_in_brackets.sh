#!/bin/sh
# Each spelling of Enzyme's attributes has its effect, in C++ and in C, and in a header too.
set -e
mkdir system
cat > system/frozen.h <<'END'
#if __has_attribute(enzyme_inactive)
#define FROZEN [[enzyme_inactive]]
#else
#define FROZEN
#endif
#define WORD enzyme_inactive
FROZEN double foreign(double);
extern __attribute__((WORD, enzyme_nofree)) double last;
END
echo 'double last; double foreign(double x) { return x * x; }' > foreign.c
cat > main.cpp <<'END'
#include <stdio.h>
extern "C" {
#include <frozen.h>
double in_c(double), __enzyme_autodiff(void *, ...);
}
__attribute__((enzyme_inactive)) double first(double x) { return x * x; }
[[enzyme::inactive]] double second(double x) { return x * x; }
[[nodiscard, enzyme_inactive]] double third(double x) { return x * x; }
template <class T> [[using enzyme: inactive]] T fourth(T x) { return x * x; }
[[enzyme::function_like("sin")]] double rough(double x) { return 9; }
static double fifth(double x) { return x * x; }
static void *const __enzyme_inactivefn_fifth = (void *)fifth;
template <double (*frozen)(double)> double model(double x) { return frozen(x) * x; }
template <double (*...frozen)(double)> void show() {
  (printf("%g ", __enzyme_autodiff((void *)model<frozen>, 3.0)), ...);
}
int main() {
  show<first, second, third, fourth<double>, fifth, foreign, in_c, rough>();
  printf("%s", "[[enzyme_inactive]]");
}
END
cat > more.c <<'END'
#include <frozen.h>
enum { enzyme_alignment = 16 };
__attribute__((aligned(enzyme_alignment))) double unmarked;
FROZEN static double frozen(double x) { return x * x; }
static double still(double x) { return x; }
static double (*const __enzyme_inactivefn_still)(double) = still;
double in_c(double x) { return frozen(x) + still(x) - 3; }
END
$CC -c foreign.c
gradalog cc -O2 -std=c++17 -std=c2x -Wall -Werror -isystem system main.cpp more.c foreign.o -o main
test "$(./main)" = "9 9 9 9 9 9 9 6.03002 [[enzyme_inactive]]"

cat > global.c <<'END'
#include <frozen.h>
__attribute__((noinline)) void keep(double x) { last = x; }
double f(double x) { keep(x * x); return last * x; }
END
gradalog grad global.c foreign.o -isystem system -std=c2x --function f --at x=3 | grep -q 'd/dx  *9$'

for source in '[[enzyme::sparse_accumulate]] double f(double x) { return x; }' \
    'double f(double x) { [[enzyme::inactive]] double y = x; return y; }'; do
  echo "$source" > odd.cpp
  gradalog grad odd.cpp --function f --at x=1 2> said && exit 1
  grep -q 'odd\.cpp:1: .*`enzyme_' said
done

echo '[[enzyme::inactive]] double frozen(double x) { return x * x; }' > frozen.h
cat > zig.c <<'END'
double f(double x) { return frozen(x) * x; }
END
GRADALOG_CLANG=zig gradalog grad zig.c -include frozen.h -std=c2x --function f --at x=3 | grep -q 'd/dx  *9$'
