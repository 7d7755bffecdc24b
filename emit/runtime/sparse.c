// Shadows of memory whose extent is not known: pages that mirror the program's, found by address.
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

// A float belongs to the page in which it starts, so each page has room for one past its end.
enum { PAGE_BITS = 10, PAGE = 1 << PAGE_BITS, OVERHANG = 16, LANE_BITS = 6, RECENT = 16 };

typedef struct { uint64_t key; char *page; } Entry;

typedef struct Table {
  Tape *tape;
  struct Table *shared;  // A member of a team has only its recent entries to itself.
  bool is_locked;
  Entry *entries;
  size_t capacity, count;
  Entry recent[RECENT];
} Table;

static void *zeros(Tape *tape, size_t size) { return memset(take(tape, size), 0, size); }

static uint64_t mixed(uint64_t key) { return key * 0x9E3779B97F4A7C15u >> 32; }

static Entry *place(const Table *table, uint64_t key) {
  size_t at = mixed(key) & (table->capacity - 1);
  while (table->entries[at].page && table->entries[at].key != key)
    at = (at + 1) & (table->capacity - 1);
  return &table->entries[at];
}

static void grow(Table *table) {
  Entry *old = table->entries, *end = old + table->capacity;
  table->capacity = table->capacity ? 4 * table->capacity : 16;
  table->entries = zeros(table->tape, table->capacity * sizeof(Entry));
  for (; old != end; old++)
    if (old->page) *place(table, old->key) = *old;
}

NOINLINE static Entry page_of(Table *table, uint64_t key) {
  if (table->shared) {
    take_lock(&table->shared->is_locked);
    Entry found = page_of(table->shared, key);
    drop_lock(&table->shared->is_locked);
    return found;
  }
  if (2 * table->count >= table->capacity) grow(table);
  Entry *entry = place(table, key);
  if (!entry->page) {
    *entry = (Entry){key, zeros(table->tape, PAGE + OVERHANG)};
    table->count++;
  }
  return *entry;
}

DEFINE("sparse.open", void open_table(Table **current, Tape *tape)) {
  *current = zeros(tape, sizeof(Table));
  (*current)->tape = tape;
}

DEFINE("sparse.find", void *find(Table **current, const char *address, uint64_t lane)) {
  uint64_t key = ~((uintptr_t)address >> PAGE_BITS << LANE_BITS | lane);  // never zero
  Entry *recent = &(*current)->recent[mixed(key) % RECENT];
  if (__builtin_expect(recent->key != key, 0)) *recent = page_of(*current, key);
  return recent->page + ((uintptr_t)address & (PAGE - 1));
}

// Around a team, and around each member's part

DEFINE("sparse.park", Table *park(Table **current)) { return *current; }
DEFINE("sparse.unpark", void unpark(Table **current, Table *parked)) { *current = parked; }

DEFINE("sparse.join", void join(Table **current, Table *parked)) {
  stop_if(!(*current = calloc(1, sizeof(Table))), NO_ROOM_FOR_SHADOW);
  (*current)->shared = parked;
}

DEFINE("sparse.leave", void leave(Table **current, Table *parked)) { free(*current); }

// For the tags of types, which are kept in the same table.

DEFINE("sparse.is_blank", bool is_blank(const char *at, size_t size)) {
  while (size && !at[size - 1]) size--;
  return !size;
}

DEFINE("sparse.is_pointer", bool is_pointer(const char *at)) {
  uint64_t word;
  memcpy(&word, at, sizeof word);
  return word && word >> 48 == 0;
}
