// A library that is preloaded into mongod to slow its disk. While the file named by SLOW_DISK holds a number, each write to disk
// waits that many milliseconds, or until the file is removed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void delay(void) {
  const char *path = getenv("SLOW_DISK");
  FILE *file = fopen(path, "r");
  if (!file) return;
  long ms = 0;
  if (fscanf(file, "%ld", &ms) != 1) ms = 0;
  fclose(file);
  for (; ms > 0 && access(path, F_OK) == 0; ms -= 20) usleep(20000);
}

#define DELAYED(type, name, parameters, arguments) \
  type name parameters { \
    static type (*real) parameters; \
    if (!real) real = dlsym(RTLD_NEXT, #name); \
    delay(); \
    return real arguments; \
  }

DELAYED(int, fsync, (int fd), (fd))
DELAYED(int, fdatasync, (int fd), (fd))
DELAYED(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at))
DELAYED(ssize_t, pwrite64, (int fd, const void *data, size_t size, off64_t at), (fd, data, size, at))
