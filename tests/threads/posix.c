// A barrier between time steps, a guarded sum, results through the join, and a queue, in each of
// which the creator takes part.
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

enum { CELLS = 32, THREADS = 3 };
typedef struct { double *now, *next, rate, energy; pthread_barrier_t step; pthread_mutex_t lock; } Rod;
typedef struct { Rod *rod; int from, to; } Part;

static void *diffuse(void *given) {
  Part *part = given;
  Rod *rod = part->rod;
  double *now = rod->now, *next = rod->next, *own = calloc(1, sizeof *own);
  for (int step = 0; step < 10; step++) {
    for (int i = part->from; i < part->to; i++)
      next[i] = now[i] + rod->rate * now[i] * (now[i - 1] - 2 * now[i] + now[i + 1]);
    pthread_barrier_wait(&rod->step);
    double *old = now;
    now = next, next = old;
  }
  for (int i = part->from; i < part->to; i++) *own += now[i] * now[i];
  pthread_mutex_lock(&rod->lock);
  rod->energy += sin(*own);
  pthread_mutex_unlock(&rod->lock);
  return own;
}

static void heat(const double *x, double *y) {
  double now[CELLS], next[CELLS] = {0};
  Rod rod = {now, next, 0.05 * x[0], .lock = PTHREAD_MUTEX_INITIALIZER};
  for (int i = 0; i < CELLS; i++) now[i] = sin(x[i % 8]);
  pthread_barrier_init(&rod.step, NULL, THREADS);
  pthread_t threads[THREADS];
  Part parts[THREADS];
  for (int t = 0; t < THREADS; t++) parts[t] = (Part){&rod, 1 + 10 * t, 11 + 10 * t};
  for (int t = 1; t < THREADS; t++)
    if (pthread_create(&threads[t], NULL, diffuse, &parts[t])) abort();
  void *result = diffuse(parts);
  double product = *(double *)result;
  free(result);
  for (int t = 1; t < THREADS; t++) {
    pthread_join(threads[t], &result);
    product *= *(double *)result;
    free(result);
  }
  pthread_barrier_destroy(&rod.step);
  y[0] = rod.energy, y[1] = product;
}

typedef struct { double slot, state; int is_full; mtx_t lock; cnd_t changed; } Channel;
enum { MESSAGES = 12 };

static int consume(void *given) {
  Channel *channel = given;
  for (int i = 0; i < MESSAGES; i++) {
    mtx_lock(&channel->lock);
    while (!channel->is_full) cnd_wait(&channel->changed, &channel->lock);
    double message = channel->slot;
    channel->is_full = 0, cnd_signal(&channel->changed), mtx_unlock(&channel->lock);
    channel->state = 0.9 * channel->state + sin(message * channel->state);
  }
  thrd_exit(MESSAGES);
}

static void produce(const double *x, double *y) {
  Channel channel = {.state = x[0]};
  mtx_init(&channel.lock, mtx_plain), cnd_init(&channel.changed);
  thrd_t consumer;
  thrd_create(&consumer, consume, &channel);
  double message = x[1];
  for (int i = 0; i < MESSAGES; i++) {
    message = 0.2 * cos(message) * x[i % 8];
    mtx_lock(&channel.lock);
    while (channel.is_full) cnd_wait(&channel.changed, &channel.lock);
    channel.slot = message, channel.is_full = 1;
    cnd_signal(&channel.changed), mtx_unlock(&channel.lock);
  }
  int count;
  thrd_join(consumer, &count);
  y[0] = channel.state / count, y[1] = message;
}

void kernel(const double *x, double *y) { heat(x, y), produce(x, y + 2); }
