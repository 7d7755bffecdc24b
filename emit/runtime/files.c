// Notes the files that a derivative prints floats to, so that it knows them under another stream.
//
// The function for each kind of handle is called before a write or a read. For a read, it says
// whether that may bring back what was written.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "runtime.h"

// Streams in memory have no descriptor. They count as one file, of all zeros.
typedef struct File { dev_t device; ino_t inode; struct File *next; } File;
// `since` is the time of the first write to anything but a standard stream.
typedef struct { Tape *tape; File *written; long long since; } Files;

// Fortran's INQUIRE. A program that has units has these.
__attribute__((weak)) void *_FortranAioBeginInquireUnit(int unit, const char *file, int line);
__attribute__((weak)) bool _FortranAioInquireCharacter(void *, size_t what, char *text, size_t size);
__attribute__((weak)) int _FortranAioEndIoStatement(void *);
enum { NAME = (((26 + 'N' - 'A') * 26 + 'A' - 'A') * 26 + 'M' - 'A') * 26 + 'E' - 'A' };

static long long nanoseconds(struct timespec time) { return time.tv_sec * 1000000000LL + time.tv_nsec; }

// Files are stamped by a coarse clock. Once that has caught up, a later change has a later stamp.
static long long stamp_from_now_on(void) {
  struct timespec now, stamp;
  clock_gettime(CLOCK_REALTIME, &now);
  while (!clock_gettime(CLOCK_REALTIME_COARSE, &stamp) && nanoseconds(stamp) < nanoseconds(now))
    clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 200000}, NULL);
  return nanoseconds(now);
}

static bool use(Files *files, const struct stat *file, bool is_standard, bool writes) {
  // On a terminal, what is written is not what is read.
  if (S_ISCHR(file->st_mode) || (is_standard && S_ISSOCK(file->st_mode))) return false;
  File *noted = files->written;
  while (noted && (noted->device != file->st_dev || noted->inode != file->st_ino)) noted = noted->next;
  if (!writes) {
    // Another process may have passed the float on.
    bool is_fresh = S_ISFIFO(file->st_mode) || S_ISSOCK(file->st_mode) ||
                    nanoseconds(file->st_ctim) >= files->since;
    return noted || (files->since && !is_standard && is_fresh);
  }
  if (!files->since && !is_standard) files->since = stamp_from_now_on();
  if (noted) return false;
  noted = take(files->tape, sizeof *noted);
  *noted = (File){file->st_dev, file->st_ino, files->written};
  files->written = noted;
  return false;
}

DEFINE("files.open", void open_files(Files *files, Tape *tape)) { *files = (Files){tape}; }

DEFINE("files.descriptor", int use_descriptor(Files *files, int descriptor, int writes)) {
  struct stat file = {0};
  int error = errno;
  bool is_open = descriptor < 0 || fstat(descriptor, &file) == 0;
  errno = error;
  return is_open && use(files, &file, descriptor >= 0 && descriptor <= 2, writes);
}

DEFINE("files.stream", int use_stream(Files *files, FILE *stream, int writes)) {
  int error = errno, descriptor = fileno(stream);
  errno = error;
  return use_descriptor(files, descriptor, writes);
}

DEFINE("files.prints", int use_stdout(Files *files, const char *text, int writes)) {
  return use_stream(files, stdout, writes);
}

// A unit without a name is a standard stream, or scratch that no other unit reaches.
DEFINE("files.unit", int use_unit(Files *files, int unit, int writes)) {
  char name[4097] = "";
  struct stat file;
  int error = errno;
  void *inquiry = _FortranAioBeginInquireUnit(unit, NULL, 0);
  _FortranAioInquireCharacter(inquiry, NAME, name, sizeof name - 1);
  _FortranAioEndIoStatement(inquiry);
  for (char *last = name + sizeof name - 2; last > name && *last == ' '; last--) *last = 0;
  bool is_named = stat(name, &file) == 0;
  errno = error;
  return is_named && use(files, &file, false, writes);
}
