// A library that is preloaded into mongod to set its wall clock 60 s fast.
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define FAST_SECONDS 60

// mongod's allocator reads the clock before the dynamic linker can look up the real function, so the system call is made directly.
int clock_gettime(clockid_t clock, struct timespec *now) {
  int result = syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += FAST_SECONDS;
  return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
  int result = syscall(SYS_gettimeofday, now, zone);
  now->tv_sec += FAST_SECONDS;
  return result;
}

// The kernel compares a deadline with the true clock. A deadline on the monotonic clock is far smaller than any date.
int pthread_cond_timedwait(pthread_cond_t *restrict condition, pthread_mutex_t *restrict mutex, const struct timespec *restrict at) {
  if (at->tv_sec < 1000000000) return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, at);
  struct timespec deadline = {at->tv_sec - FAST_SECONDS, at->tv_nsec};
  return pthread_cond_clockwait(condition, mutex, CLOCK_REALTIME, &deadline);
}
