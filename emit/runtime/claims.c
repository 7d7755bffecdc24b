// How the members of a team add to shared shadows without atomics.
//
// A member adds to a shadow only within a range that it holds. Where it cannot have one at once, it
// adds to a private sum, and holds the range later to add that. It never waits while it holds any.
#include <stdlib.h>
#include <string.h>

#include "team.h"

// What a loop does with a range. One that BORDERS streams through one half of a member's share, and
// most likely meets just the edge of a neighbour's other half, which is soon given up.
enum { STREAMS, BORDERS, REUSES, STORES };

// Emitted code fills in the first four, and adds `shift` to the range's addresses.
struct Claim {
  char *start, *end;
  int64_t use, float_size;
  ptrdiff_t shift;
  int64_t is_held;
};

// A larger range is most likely far more than the loop touches.
enum { LARGEST_SUM = 256 << 20 };

static bool meet(char *start, char *end, char *other_start, char *other_end) {
  return start < other_end && other_start < end;
}

// To be called under the lock.
static bool is_taken(Member *own, char *start, char *end) {
  for (Member *other = own->team->members; other != own->team->members + own->size; other++) {
    if (other != own && meet(start, end, other->start, other->end)) return true;
    for (Claim *each = other->claims; other != own && each != other->claims + other->claim_count; each++)
      if (each->is_held && meet(start, end, each->start, each->end)) return true;
  }
  return false;
}

static void try_again(Member *member, unsigned *tries) {
  drop_lock(&member->team->claims_are_locked);
  for (int i = 0; i < 8; i++) wait_a_little(tries);
  take_lock(&member->team->claims_are_locked);
}

// One range for a moment

static void hold(Member *member, char *start, char *end) {
  take_lock(&member->team->claims_are_locked);
  member->start = member->end = NULL;
  for (unsigned tries = 0; is_taken(member, start, end);) try_again(member, &tries);
  member->start = start, member->end = end;
  drop_lock(&member->team->claims_are_locked);
}

// With a size of 0, it is all memory.
DEFINE("claims.hold", NOINLINE void hold_one(Member **current, char *start, size_t size)) {
  Member *member = in_company(current);
  if (member) hold(member, size ? start : NULL, size ? start + size : (char *)UINTPTR_MAX);
}

DEFINE("claims.let_go", NOINLINE void let_go(Member **current)) {
  Member *member = in_company(current);
  if (member) hold(member, NULL, NULL);
}

// The bytes between the sums may be another member's, so a zero is not added.
#define ADD(type)                                  \
  for (size_t i = 0; i < size / sizeof(type); i++) \
    if (((type *)sums)[i] != 0) ((type *)start)[i] += ((type *)sums)[i]

static void add_sums(Member *member, char *start, const char *restrict sums, size_t size,
                     size_t float_size) {
  hold(member, start, start + size);
  if (float_size == sizeof(double)) { ADD(double); }
  else { ADD(float); }
}

// Private pages, for addresses that have no range. Each has room for a vector past its end.

enum { PAGE_BITS = 12, PAGE = 1 << PAGE_BITS, OVERHANG = 512, BUCKETS = 2048 };

typedef struct Page {
  struct Page *in_bucket, *older;
  uintptr_t key;
  _Alignas(16) char sums[PAGE + OVERHANG];
} Page;

typedef struct Pages {
  struct Bucket { uintptr_t key; ptrdiff_t shift; Page *pages; } buckets[BUCKETS];
  Member *member;
  Page *newest;
} Pages;

// Doubles and floats have pages of their own.
static uintptr_t key_of(char *address, size_t float_size) {
  return (uintptr_t)address >> PAGE_BITS | (uintptr_t)float_size << 56;
}

static char *start_of(uintptr_t key) { return (char *)(key << PAGE_BITS); }

DEFINE("claims.pages", NOINLINE Pages *own_pages(Member **current)) {
  Member *member = in_company(current);
  if (!member) return NULL;
  if (!member->pages) member->pages = calloc(1, sizeof(Pages));
  stop_if(!member->pages, NO_ROOM_FOR_TEAM);
  member->pages->member = member;
  return member->pages;
}

DEFINE("claims.find_page", COLD char *find_page(Pages *pages, char *address, uintptr_t key)) {
  char *start = start_of(key);
  bool is_beside_store = false;
  Member *member = pages->member;
  for (Claim *each = member->claims; each != member->claims + member->claim_count; each++) {
    if (each->use == STORES && meet(address, address + 1, each->start, each->end)) return address;
    is_beside_store |= each->use == STORES && meet(start, start + PAGE, each->start, each->end);
  }
  struct Bucket *bucket = &pages->buckets[key % BUCKETS];
  Page *page = bucket->pages;
  while (page && page->key != key) page = page->in_bucket;
  if (!page) {
    stop_if(!(page = calloc(1, sizeof *page)), NO_ROOM_FOR_TEAM);
    page->in_bucket = bucket->pages, page->older = pages->newest, page->key = key;
    bucket->pages = pages->newest = page;
  }
  if (!is_beside_store) bucket->key = key, bucket->shift = page->sums - start;
  return page->sums + (address - start);
}

DEFINE("claims.place", INLINE char *place(Pages *pages, char *address, size_t float_size)) {
  if (!pages) return address;
  uintptr_t key = key_of(address, float_size);
  struct Bucket *bucket = &pages->buckets[key % BUCKETS];
  if (__builtin_expect(bucket->key != key, 0)) return find_page(pages, address, key);
  return (char *)((uintptr_t)address + bucket->shift);
}

static void add_pages(Member *member, Pages *pages) {
  for (Page *page; (page = pages->newest); free(page)) {
    pages->newest = page->older;
    pages->buckets[page->key % BUCKETS] = (struct Bucket){0};
    add_sums(member, start_of(page->key), page->sums, sizeof page->sums, page->key >> 56);
  }
}

// The ranges of a loop

// The reverse of a store must find the sums that came before it, so those cannot be private.
static bool must_hold(Claim *claim, Claim *all, size_t count, bool has_pages) {
  if (claim->use == STORES) return has_pages;
  for (Claim *each = all; each != all + count; each++)
    if (each->use == STORES && meet(claim->start, claim->end, each->start, each->end)) return true;
  return (size_t)(claim->end - claim->start) > LARGEST_SUM;
}

static bool must_wait(Member *member, Claim *claims, size_t count) {
  for (Claim *each = claims; each != claims + count; each++) {
    if (!is_taken(member, each->start, each->end)) continue;
    char *middle = each->start + (each->end - each->start) / 2;
    if (each->is_held || (each->use == BORDERS && !is_taken(member, middle, middle + 1)))
      return true;
  }
  return false;
}

DEFINE("claims.make", NOINLINE void make(Member **current, Claim *claims, size_t count,
                                         bool has_pages)) {
  Member *member = in_company(current);
  Claim *end = claims + count;
  for (Claim *each = claims; each != end; each++) each->shift = 0;
  if (!member) return;
  for (Claim *each = claims; each != end; each++)
    each->is_held = must_hold(each, claims, count, has_pages);
  take_lock(&member->team->claims_are_locked);
  for (unsigned tries = 0; must_wait(member, claims, count);) try_again(member, &tries);
  for (Claim *each = claims; each != end; each++)
    each->is_held |= each->use <= BORDERS && !is_taken(member, each->start, each->end);
  member->claims = claims, member->claim_count = count;
  drop_lock(&member->team->claims_are_locked);
  for (Claim *each = claims; each != end; each++) {
    if (each->is_held || each->use == STORES) continue;
    char *sums = calloc(1, each->end - each->start);
    stop_if(!sums, NO_ROOM_FOR_TEAM);
    each->shift = (uintptr_t)sums - (uintptr_t)each->start;
  }
}

DEFINE("claims.settle", NOINLINE void settle(Member **current)) {
  Member *member = in_company(current);
  if (!member) return;
  Claim *claims = member->claims, *end = claims + member->claim_count;
  take_lock(&member->team->claims_are_locked);
  member->claim_count = 0;
  drop_lock(&member->team->claims_are_locked);
  for (Claim *each = claims; each != end; each++) {
    if (!each->shift) continue;
    char *sums = (char *)((uintptr_t)each->start + each->shift);
    add_sums(member, each->start, sums, each->end - each->start, each->float_size);
    free(sums);
  }
  if (member->pages) add_pages(member, member->pages);
  hold(member, NULL, NULL);
}
