// Notes the files that a derivative prints floats to, so that it knows them under another stream.
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "runtime.h"

// Streams in memory have no descriptor. They count as one file, of all zeros.
typedef struct File { dev_t device; ino_t inode; struct File *next; } File;
typedef struct { Tape *tape; File *written; } Files;

void open_files(Files *files, Tape *tape) RUNTIME("files.open");
int descriptor_of(FILE *stream) RUNTIME("files.descriptor");
void note(Files *files, int descriptor) RUNTIME("files.note");
int noted(const Files *files, int descriptor) RUNTIME("files.noted");

// False for a terminal, a socket or the like, where what is written is not what is read.
static bool identify(int descriptor, File *file) {
  struct stat status;
  int error = errno;
  bool is_open = descriptor >= 0 && fstat(descriptor, &status) == 0;
  errno = error;
  *file = is_open ? (File){status.st_dev, status.st_ino} : (File){0};
  return is_open ? !S_ISCHR(status.st_mode) && !S_ISSOCK(status.st_mode) : descriptor < 0;
}

static bool is_listed(const Files *files, const File *file) {
  for (const File *each = files->written; each; each = each->next)
    if (each->device == file->device && each->inode == file->inode) return true;
  return false;
}

void open_files(Files *files, Tape *tape) { *files = (Files){tape}; }

int descriptor_of(FILE *stream) {
  int error = errno, descriptor = fileno(stream);
  errno = error;
  return descriptor;
}

void note(Files *files, int descriptor) {
  File file;
  if (!identify(descriptor, &file) || is_listed(files, &file)) return;
  file.next = files->written;
  files->written = take(files->tape, sizeof file);
  *files->written = file;
}

int noted(const Files *files, int descriptor) {
  File file;
  return files->written && identify(descriptor, &file) && is_listed(files, &file);
}
