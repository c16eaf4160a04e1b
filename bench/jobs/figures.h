/* What the workers share. Both take CORE0 CORE1 NANOSECONDS WORK..., and the first process prints a line for
 * each work: its name, the median and the 99th percentile in nanoseconds, and the batch. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { max_samples = 20000 };

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int samples_in(double turn_ns, double sample_ns) {
  const double wanted = turn_ns / sample_ns;
  return wanted < 10 ? 10 : wanted > max_samples ? max_samples : (int)wanted;
}

static int compare(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) - (*(const double*)left < *(const double*)right);
}

static void print_figures(const char* name, double* samples, int count, int batch) {
  qsort(samples, count, sizeof *samples, compare);
  printf("%s %f %f %d\n", name, samples[count / 2], samples[count * 99 / 100], batch);
}
