// Bytes whose types only the run knows: a packed log of records, and a union that is copied whole.
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct { unsigned char *bytes; size_t size, at; } Log;
typedef struct { int kind; union { double wide; float narrow[2]; const double *far; }; } Cell;

__attribute__((noinline)) static void put(Log *log, const void *from, size_t size) {
  log->bytes = realloc(log->bytes, log->size + size);
  memmove(log->bytes + size, log->bytes, log->size);
  memcpy(log->bytes, from, size);
  log->size += size;
}

static void get(Log *log, void *to, size_t size) {
  memcpy(to, log->bytes + log->at, size);
  log->at += size;
}

__attribute__((noinline)) static double value_of(const Cell *cell) {
  if (cell->kind == 0) return cell->wide;
  return cell->kind == 1 ? cell->narrow[0] * cell->narrow[1] : *cell->far;
}

__attribute__((noinline)) static void shift(Cell *cells, int count) {
  for (int i = 0; i + 1 < count; i++) {
    cells[i].kind = cells[i + 1].kind;
    memcpy(&cells[i].wide, &cells[i + 1].wide, sizeof(double));
  }
}

// step: 1e-2
// tolerance: 1e-3
void kernel(const double *x, double *y) {
  Log log = {0};
  double squares[2] = {x[6] * x[6], x[7] * x[7]};
  for (int i = 0; i < 4; i++) {
    const double *far = &squares[i % 2];
    float narrow = sin(x[4 + i % 2]);
    char tag = i;
    put(&log, &x[i], sizeof *x), put(&log, &narrow, sizeof narrow);
    put(&log, &far, sizeof far), put(&log, &tag, 1);
  }
  while (log.at < log.size) {
    const double *far;
    double wide;
    float narrow;
    char tag;
    get(&log, &tag, 1), get(&log, &far, sizeof far);
    get(&log, &narrow, sizeof narrow), get(&log, &wide, sizeof wide);
    y[(int)tag] = wide * narrow + *far;
  }
  free(log.bytes);

  Cell cells[3] = {{0, .wide = x[0]}, {1, .narrow = {x[1], x[2]}}, {2, .far = squares}};
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i < 3; i++) y[i] += y[3] * sin(value_of(&cells[i]));
    shift(cells, 3 - (x[0] > 100));
  }
}
