// One thread beside its creator. Both read the same input.
#include <math.h>
#include <pthread.h>

typedef struct { const double *x; double result; } Job;

static void *work(void *given) {
  Job *job = given;
  job->result = sin(job->x[0] * job->x[1]);
  return NULL;
}

void kernel(const double *x, double *y) {
  Job job = {x};
  pthread_t other;
  pthread_create(&other, NULL, work, &job);
  double own = x[0] * x[0] * x[2];
  pthread_join(other, NULL);
  y[0] = own * job.result, y[1] = own, y[2] = job.result, y[3] = x[3];
}
