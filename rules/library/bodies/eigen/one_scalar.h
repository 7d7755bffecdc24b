// Uses up the macros that name a type of element.
#include "steps.h"
#include "guards.h"
#undef P
#undef R
#undef SCALAR
#undef IS_COMPLEX
