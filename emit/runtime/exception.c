// Holds an exception from the catcher that stopped it until its caller has a look, and sends one on.
#include <stdlib.h>

#include "runtime.h"

int _Unwind_Resume_or_Rethrow(void *exception);

static _Thread_local void *kept;

DEFINE("exception.keep", void keep_exception(void *exception)) { kept = exception; }

DEFINE("exception.take", void *take_exception(void)) {
  void *exception = kept;
  kept = NULL;
  return exception;
}

void raise_exception(void *exception) NAMED("exception.raise");
void raise_exception(void *exception) {
  _Unwind_Resume_or_Rethrow(exception);
  stop_if(true, "gradalog: an exception left a differentiated function, and nothing catches it\n");
}
