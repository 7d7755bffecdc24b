// Keeps the errors of a derivative's own calls from GSL's handler, which by default aborts.
//
// All threads share that handler. So while any thread is quiet, ours stands in for it, and passes
// on the errors of the others.

typedef void Handler(const char *reason, const char *file, int line, int code);
Handler *gsl_set_error_handler(Handler *);
void gsl_stream_printf(const char *label, const char *file, int line, const char *reason);
_Noreturn void abort(void);

struct { char lock; long users; Handler *theirs, *ours; } handlers
    __asm__("gradalog_gsl_handlers") = {0};
_Thread_local struct { long depth, errors; } quiet __asm__("gradalog_gsl_quiet") = {0};

static void stand_in(const char *reason, const char *file, int line, int code) {
  if (quiet.depth) return (void)quiet.errors++;
  lock(&handlers.lock);
  Handler *theirs = handlers.theirs;
  unlock(&handlers.lock);
  if (theirs) return theirs(reason, file, line, code);
  gsl_stream_printf("ERROR", file, line, reason);
  abort();
}

void begin_quiet(void) {
  if (quiet.depth++) return;
  lock(&handlers.lock);
  if (!handlers.users++) handlers.theirs = gsl_set_error_handler(handlers.ours = stand_in);
  unlock(&handlers.lock);
}

void end_quiet(void) {
  if (--quiet.depth) return;
  lock(&handlers.lock);
  if (!--handlers.users) {
    Handler *found = gsl_set_error_handler(handlers.theirs);
    if (found != handlers.ours) gsl_set_error_handler(found);  // The program has set it meanwhile.
  }
  unlock(&handlers.lock);
}

long errors_so_far(void) { return quiet.errors; }
