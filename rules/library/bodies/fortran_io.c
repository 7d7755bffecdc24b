// Bodies that stand in for flang's runtime where it reads, writes or draws numbers. They call the
// real functions, and end the derivatives of what those overwrite.
#define HOME "fortran_io"

#include "fortran/descriptors.h"
#include "fortran/elements.h"
#include "fortran/unread.h"

typedef struct { size_t count; } Interfaces; // those for defined input and output that are in scope
typedef struct { const char *name; Descriptor *d; } Item;
typedef struct { const char *name; size_t count; const Item *items; const Interfaces *interfaces; } Namelist;

bool _FortranAioInputDescriptor(void *, const Descriptor *);
bool _FortranAioInputDerivedType(void *, const Descriptor *, const Interfaces *);
bool _FortranAioOutputDerivedType(void *, const Descriptor *, const Interfaces *);
bool _FortranAioInputNamelist(void *, const Namelist *);
bool _FortranAioOutputNamelist(void *, const Namelist *);
void _FortranARandomNumber(const Descriptor *, PLACE);
void _FortranAEtime(const Descriptor *, const Descriptor *, PLACE);

// Arrays of reals are filled in memory of our own, and copied from there.

HELPER char *make_room(Descriptor *d, int code, Index size, Index count) {
  describe(d, fresh(count * size), size, 1, code, 0);
  d->dim[0] = (Dimension){1, count, size};
  return d->h.base;
}

DESCRIBED(void, mark_unread, unsigned *words, Index bytes) {
  for (Index i = 0; i < bytes / 4; i++) words[i] = UNREAD;
}
DESCRIBED(bool, was_read, const unsigned *item, Index size) {
  return item[0] != UNREAD || size > 4 && item[1] != UNREAD;
}

HELPER bool input_reals(void *statement, ARRAY(d)) {
  int rank = rank_of(OF(d));
  Index count = count_of(d, rank), size = size_of(OF(d));
  SUPPORTED(size >= 4, "the input of 16-bit reals");
  Descriptor items;
  char *read = make_room(&items, code_of(OF(d)), size, count);
  mark_unread((unsigned *)read, count * size);
  bool fine = _FortranAioInputDescriptor(statement, &items);
  for (Index i = 0; i < count; i++)
    if (was_read((unsigned *)(read + i * size), size)) copy_value(element(OF(d), rank, i), read + i * size, d_is, size);
  free(read);
  return fine;
}

#define INPUT(name, category, kind)                                  \
  static const Declared one_##name = {0, category, kind};            \
  BODY(bool, input_##name, void *statement, char *item) {            \
    Descriptor d;                                                    \
    d.h.base = item;                                                 \
    return input_reals(statement, &d, &one_##name);                  \
  }
INPUT(real32, REAL, 4) INPUT(real64, REAL, 8) INPUT(complex32, COMPLEX, 4) INPUT(complex64, COMPLEX, 8)

HELPER void take_reals(ARRAY(d), char *from) {
  int rank = rank_of(OF(d));
  for (Index i = 0, count = count_of(d, rank), size = size_of(OF(d)); i < count; i++)
    copy_value(element(OF(d), rank, i), from + i * size, d_is, size);
  free(from);
}

BODY(void, random_number, ARRAY(d), PLACE) {
  Descriptor items;
  char *drawn = make_room(&items, code_of(OF(d)), size_of(OF(d)), count_of(d, rank_of(OF(d))));
  _FortranARandomNumber(&items, file, line);
  take_reals(OF(d), drawn);
}

BODY(void, etime, ARRAY(values), Descriptor *time, PLACE) {
  float times[3];
  Descriptor both, total;
  describe(&both, (char *)times, 4, 1, FLOAT, 0), both.dim[0] = (Dimension){1, 2, 4};
  describe(&total, (char *)(times + 2), 4, 0, FLOAT, 0);
  _FortranAEtime(&both, &total, file, line);
  for (Index i = 0; values && i < 2 && i < values->dim[0].extent; i++) *(float *)element(OF(values), 1, i) = times[i];
  if (time) *(float *)time->h.base = times[2];
}

// Derived types and namelists are read in place.

HELPER char *hide_all(ARRAY(d)) {
  int rank = rank_of(OF(d));
  TAKE_TYPE(d, rank);
  if (!is_derived(SAME) && !reals_in(1, code)) return 0;
  Index count = count_of(d, rank);
  char *aside = fresh(count * size);
  for (Index i = 0; i < count; i++) hide_elements(element(OF(d), rank, i), aside + i * size, 1, SAME);
  return aside;
}

HELPER void restore_all(ARRAY(d), char *aside) {
  if (!aside) return;
  int rank = rank_of(OF(d));
  TAKE_TYPE(d, rank);
  for (Index i = 0, count = count_of(d, rank); i < count; i++)
    restore_elements(element(OF(d), rank, i), aside + i * size, 1, SAME);
  free(aside);
}

// The rules know these as plain input and output. The functions that they call may also run the
// program's procedures, so where one may be run, the rules are shown those instead.
DESCRIBED(bool, write_record, void *statement, Descriptor *d, const Interfaces *interfaces) {
  return _FortranAioOutputDerivedType(statement, d, interfaces);
}
DESCRIBED(bool, write_group, void *statement, const Namelist *group) {
  return _FortranAioOutputNamelist(statement, group);
}
DESCRIBED(bool, read_group, void *statement, const Namelist *group) {
  return _FortranAioInputNamelist(statement, group);
}

HELPER bool has_any(const Interfaces *interfaces) { return interfaces && interfaces->count; }

BODY(bool, output_record, void *statement, ARRAY(d), const Interfaces *interfaces) {
  if (d_is->defines_output || has_any(interfaces)) return _FortranAioOutputDerivedType(statement, d, interfaces);
  return write_record(statement, d, interfaces);
}

BODY(bool, input_record, void *statement, ARRAY(d), const Interfaces *interfaces) {
  if (d_is->defines_input || has_any(interfaces)) return _FortranAioInputDerivedType(statement, d, interfaces);
  char *aside = hide_all(OF(d));
  bool fine = _FortranAioInputDescriptor(statement, d);
  restore_all(OF(d), aside);
  return fine;
}

BODY(bool, input, void *statement, ARRAY(d)) {
  int code = code_of(OF(d));
  if (code == STRUCT) return input_record(statement, OF(d), 0);
  return reals_in(1, code) ? input_reals(statement, OF(d)) : _FortranAioInputDescriptor(statement, d);
}

// `group_is` declares nothing, and so fits each item.
#define EACH_ITEM for (size_t i = 0; i < group->count; i++)

HELPER bool has_records(const Namelist *group) {
  bool found = 0;
  EACH_ITEM found |= group->items[i].d->h.code == STRUCT;
  return found;
}

BODY(bool, output_namelist, void *statement, const Namelist *group, const Declared *group_is) {
  if ((group_is->defines_output || has_any(group->interfaces)) && has_records(group))
    return _FortranAioOutputNamelist(statement, group);
  return write_group(statement, group);
}

BODY(bool, input_namelist, void *statement, const Namelist *group, const Declared *group_is) {
  if ((group_is->defines_input || has_any(group->interfaces)) && has_records(group))
    return _FortranAioInputNamelist(statement, group);
  char **aside = (char **)fresh(group->count * sizeof *aside);
  EACH_ITEM aside[i] = hide_all(group->items[i].d, group_is);
  bool fine = read_group(statement, group);
  EACH_ITEM restore_all(group->items[i].d, group_is, aside[i]);
  free(aside);
  return fine;
}
