// What each launcher of a team needs of emit/runtime/team.c.

#define OURS(name) __asm__("gradalog." name)

typedef void Start(void *job, int index, int size);

void want(int size) OURS("team.want");
