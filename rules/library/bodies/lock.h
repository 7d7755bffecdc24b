// A lock in one byte, which starts as zero and needs no library of threads.
int sched_yield(void);

static inline void lock(char *byte) {
  while (__atomic_test_and_set(byte, __ATOMIC_ACQUIRE)) sched_yield();
}
static inline void unlock(char *byte) { __atomic_clear(byte, __ATOMIC_RELEASE); }
