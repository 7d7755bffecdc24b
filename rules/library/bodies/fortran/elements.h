// Copying, initialising and releasing elements, of whatever type.

/** The type of some elements: what is declared, and what they have now. */
#define ELEMENTS const Declared *is, int code, Index size, const Type *type
#define SAME is, code, size, type
#define LIKE(d, rank) d##_is, code_of(OF(d)), size_of(OF(d)), type_of(OF(d), rank)
#define TAKE_TYPE(d, rank)                 \
  const Declared *is = d##_is;             \
  int code = code_of(OF(d));               \
  Index size = size_of(OF(d));             \
  const Type *type = type_of(OF(d), rank)

HELPER bool is_derived(ELEMENTS) { return is->category == ANY ? !!type : is->category == DERIVED; }

/** A block for such elements, or null. */
HELPER char *try_allocating(Index bytes, ELEMENTS) {
  bytes = bytes > 0 ? bytes : 1;
  return method_allocate(is) ? method_allocate(is)(bytes, type) : malloc(bytes);
}

HELPER char *room_for(Index count, ELEMENTS) {
  char *block = try_allocating(count * size, SAME);
  REQUIRE(block, "out of memory");
  return block;
}

/** A short copy would become a store of an integer, which tells the rules nothing of its type. */
HELPER void copy_value(char *to, const char *from, const Declared *is, Index size) {
#define AS(T, its_kind)                                                      \
  if ((is->category == REAL || is->category == COMPLEX) && is->kind == its_kind) { \
    *(T *)to = *(const T *)from;                                             \
    if (is->category == COMPLEX) ((T *)to)[1] = ((const T *)from)[1];        \
    return;                                                                  \
  }
  AS(float, 4) AS(double, 8) AS(long double, 10)
  __builtin_memmove(to, from, size);
}

/** Runs a method on `count` contiguous elements, and on as many of `other`, if it is given. */
HELPER void for_each(Method *method, char *at, char *other, Index count, ELEMENTS) {
  if (!method || !is_derived(SAME)) return;
  for (Index i = 0; i < count; i++) method(at + i * size, other ? other + i * size : 0, type);
}

/** Runs a method on the elements of an array. */
HELPER void for_all(Method *method, ARRAY(d), int rank) {
  TAKE_TYPE(d, rank);
  if (!method || !is_derived(SAME) || !d->h.base) return;
  for (Index i = 0, count = count_of(d, rank); i < count; i++) method(element(OF(d), rank, i), 0, type);
}

// In the copies, `method` is `move` or `clone`.

HELPER void copy_element(Method *method, char *to, char *from, ELEMENTS) {
  if (method && is_derived(SAME)) method(to, from, type);
  else copy_value(to, from, is, size);
}

HELPER void copy_elements(Method *method, char *to, char *from, Index count, ELEMENTS) {
  if (!method || !is_derived(SAME)) copy_bytes(to, from, count * size);
  else for (Index i = 0; i < count; i++) method(to + i * size, from + i * size, type);
}

HELPER void fill_blanks(char *text, Index bytes, int code) {
  if (code == CHAR) __builtin_memset(text, ' ', bytes);
  else for (Index i = 0; i < bytes; i++) text[i] = i % (code == CHAR16 ? 2 : 4) ? 0 : ' ';
}

/** Copies `count` elements to contiguous ones. Text is cut or padded to fit. */
HELPER void gather(Method *method, char *to, Index count, ELEMENTS, ARRAY(from), int rank) {
  Index held = size_of(OF(from));
  if (is_text(code) && size != held) {
    fill_blanks(to, count * size, code);
    for (Index i = 0; i < count; i++)
      copy_bytes(to + i * size, element(OF(from), rank, i), held < size ? held : size);
  } else if (!is_derived(SAME) && rank > 0 && is_contiguous(OF(from), rank)) {
    copy_bytes(to, from->h.base, count * size);
  } else {
    for (Index i = 0; i < count; i++) copy_element(method, to + i * size, element(OF(from), rank, i), SAME);
  }
}

/** Moves contiguous elements to those of an array. */
HELPER void scatter(ARRAY(to), int rank, char *from, ELEMENTS) {
  for (Index i = 0, count = count_of(to, rank); i < count; i++)
    copy_element(method_move(is), element(OF(to), rank, i), from + i * size, SAME);
}

HELPER void finalise_all(ARRAY(d), int rank) {
  TAKE_TYPE(d, rank);
  if (method_finalise(is) && is_derived(SAME) && d->h.base) method_finalise(is)((char *)d, 0, type);
}

/** Frees an allocatable or a pointer's target, and its components. */
HELPER void free_all(ARRAY(d), int rank) {
  for_all(method_release(d_is), OF(d), rank);
  free(d->h.base), d->h.base = 0;
}

/** Makes `to` describe the same elements. It keeps its attribute. */
HELPER void copy_descriptor(ARRAY(to), ARRAY(from), int rank) {
  int code = code_of(OF(from));
  const Type *type = type_of(OF(from), rank);
  bool keeps_size = to_is->category == DERIVED && !to_is->polymorphic;
  to->h.base = from->h.base, to->h.size = keeps_size ? to_is->size : size_of(OF(from));
  copy_dimensions(to, from, rank);
  set_type(OF(to), rank, code, type);
}
