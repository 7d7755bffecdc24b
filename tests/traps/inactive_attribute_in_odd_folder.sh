#!/bin/sh
# A probe for Enzyme's attributes is answered whatever a header's path holds, and however it is reached.
set -e
mkdir 'a;b "c" é' real
cat > 'a;b "c" é/frozen.h' <<'END'
#include "square.h"
#if __has_attribute(enzyme_inactive)
__attribute__((enzyme_inactive))
#endif
double frozen(double x) { return SQUARE(x); }
END
echo '#define SQUARE(x) (x * x)' > 'a;b "c" é/square.h'
mv 'a;b "c" é' real
ln -s real link
cd link
echo '#include <frozen.h>
double f(double x) { return frozen(x) * x; }' > f.c
gradalog grad f.c -I 'a;b "c" é' --function f --at x=3 | grep -q 'd/dx  *9$'
