// Where does a datatype have its floats? The answer is kept with it, as an attribute.

typedef struct {
  long kind;
  long size, extent, end;  // in bytes; `end` is that of the data of one item
  long reals;              // the floats of one item
  int is_dense;            // they follow each other, and so do the items
  long places[];           // or else the index of each, in the order of the message
} Layout;

static int is_real(MPI_Datatype type) {
#ifdef MPI_REAL8
  if (type == MPI_REAL4 || type == MPI_REAL8) return 1;
#endif
  return type == MPI_DOUBLE || type == MPI_FLOAT || type == MPI_DOUBLE_PRECISION ||
    type == MPI_REAL;
}

static int is_complex(MPI_Datatype type) {
#ifdef MPI_COMPLEX16
  if (type == MPI_COMPLEX8 || type == MPI_COMPLEX16) return 1;
#endif
  return type == MPI_C_DOUBLE_COMPLEX || type == MPI_C_FLOAT_COMPLEX || type == MPI_COMPLEX ||
         type == MPI_DOUBLE_COMPLEX || type == MPI_CXX_DOUBLE_COMPLEX ||
         type == MPI_CXX_FLOAT_COMPLEX;
}

static int is_integer(MPI_Datatype type) {
#ifdef MPI_INTEGER8
  if (type == MPI_INTEGER2 || type == MPI_INTEGER4 || type == MPI_INTEGER8) return 1;
#endif
  return IS_INTEGER(type);
}

static int is_predefined(int combiner) {
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
         combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

static long predefined_kind(MPI_Datatype type, int combiner) {
  int size;
  if (combiner == MPI_COMBINER_F90_INTEGER || is_integer(type)) return INTEGERS;
  check(MPI_Type_size(type, &size));
  if (combiner == MPI_COMBINER_F90_COMPLEX || is_complex(type)) size /= 2;
  else if (combiner != MPI_COMBINER_F90_REAL && !is_real(type)) return BYTES;
  return size == FLOATS || size == DOUBLES ? size : BYTES;
}

// A type that lists addresses may reach other objects than its buffer's, which no rule would see.
// An inner type is a copy, which is freed here.
static long kind_within(MPI_Datatype type, int is_inner, int *is_dense) {
  int integers, addresses, types, combiner;
  check(MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner));
  if (is_predefined(combiner)) return predefined_kind(type, combiner);
  STOP_IF(combiner == MPI_COMBINER_STRUCT || combiner == MPI_COMBINER_HINDEXED ||
              combiner == MPI_COMBINER_HINDEXED_BLOCK || types != 1 || addresses > 2,
          "a message has a struct or hindexed datatype, which no derivative follows; use a "
          "contiguous, vector, indexed or subarray type, or send each member by itself");
  int *numbers = zeros(integers * sizeof(int));
  MPI_Aint strides[2];
  MPI_Datatype inner;
  check(MPI_Type_get_contents(type, integers, addresses, 1, numbers, strides, &inner));
  free(numbers);
  if (is_inner) check(MPI_Type_free(&type));
  long kind = kind_within(inner, 1, is_dense);
  for (int i = 0; i < addresses; i++)
    STOP_IF(kind > 0 && strides[i] % kind, "a datatype moves its floats out of alignment");
  *is_dense &= combiner == MPI_COMBINER_CONTIGUOUS || combiner == MPI_COMBINER_DUP;
  return kind;
}

// The library tells the places itself, by packing an item whose words hold their own indices.
static void find_places(Layout *layout, MPI_Datatype type) {
  long kind = layout->kind;
  int room, position = 0;
  check(MPI_Pack_size(1, type, MPI_COMM_SELF, &room));
  char *item = zeros(layout->end), *packed = zeros(room);
  for (long index = 0; index < layout->end / kind; index++)
    memcpy(item + index * kind, &index, kind);
  check(MPI_Pack(item, 1, type, packed, room, &position, MPI_COMM_SELF));
  STOP_IF(position != layout->size, "this MPI does not pack floats as they lie in memory");
  for (long i = 0; i < layout->reals; i++) memcpy(&layout->places[i], packed + i * kind, kind);
  free(item), free(packed);
}

static Layout *new_layout(MPI_Datatype type) {
  int is_dense = 1;
  long kind = kind_within(type, 0, &is_dense);
  MPI_Count size, lower, extent, first, length;
  check(MPI_Type_size_x(type, &size));
  check(MPI_Type_get_extent_x(type, &lower, &extent));
  check(MPI_Type_get_true_extent_x(type, &first, &length));
  STOP_IF(size && (first < 0 || extent < 0),
          "a datatype reaches below its buffer; pass the lowest address, and count up from that");
  long reals = kind > 0 ? size / kind : 0;
  Layout *layout = zeros(sizeof *layout + !is_dense * reals * sizeof(long));
  *layout = (Layout){kind, size, extent, size ? first + length : 0, reals, is_dense};
  if (reals && !is_dense) find_places(layout, type);
  return layout;
}

static int forget_layout(MPI_Datatype type, int key, void *layout, void *state) {
  free(layout);
  return MPI_SUCCESS;
}

struct { char lock; int has_key, key; } SHARED(layouts);

static const Layout *layout_of(Handle type) {
  static const Layout doubles = {DOUBLES, 8, 8, 8, 1, 1}, floats = {FLOATS, 4, 4, 4, 1, 1};
  if (TYPE(type) == MPI_DOUBLE) return &doubles;
  if (TYPE(type) == MPI_FLOAT) return &floats;
  Layout *layout;
  int is_known;
  lock(&layouts.lock);
  if (!layouts.has_key)
    check(MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget_layout, &layouts.key, 0));
  layouts.has_key = 1;
  check(MPI_Type_get_attr(TYPE(type), layouts.key, &layout, &is_known));
  if (!is_known) check(MPI_Type_set_attr(TYPE(type), layouts.key, layout = new_layout(TYPE(type))));
  unlock(&layouts.lock);
  return layout;
}

DEFINE("kind", long kind_of(Handle type)) { return layout_of(type)->kind; }

// The bytes from the buffer's address to the end of the last item.
DEFINE("span", long span_of(long count, Handle type)) {
  const Layout *layout = layout_of(type);
  return count > 0 && layout->size ? (count - 1) * layout->extent + layout->end : 0;
}

// What is done with each float of a buffer, and with its place in a message.
enum { PACKS = 1, CLEARS = 2, ADDS = 4 };

#define MOVE(Real)                                                                              \
  for (long done = 0; done < reals; buffer += layout->extent) {                                 \
    long run = layout->is_dense || reals - done < layout->reals ? reals - done : layout->reals; \
    Real *item = (Real *)buffer, *packed = (Real *)message + done;                              \
    for (long i = 0; i < run; i++) {                                                            \
      Real *own = item + (layout->is_dense ? i : layout->places[i]);                            \
      if (how & PACKS) packed[i] = *own;                                                        \
      else if (how & CLEARS) *own = how & ADDS ? packed[i] : 0;                                 \
      else *own += packed[i];                                                                   \
    }                                                                                           \
    done += run;                                                                                \
  }

// A null buffer has no derivatives, and is left out.
static void move(long how, const Layout *layout, long reals, char *buffer, char *message) {
  if (!buffer) return;
  if (layout->kind == DOUBLES) MOVE(double) else MOVE(float)
}
