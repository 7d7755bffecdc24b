// What the substitutes share. They include no header of the system.
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ extent;
void *malloc(size_t), *aligned_alloc(size_t, size_t), free(void *);
#define INLINE __attribute__((always_inline))
#define SWAP(T, left, right) do { T held = left; left = right; right = held; } while (0)
