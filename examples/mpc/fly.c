/* Flies a simulated quadrotor round a square at 1 kHz, with the exported controller. This is C, and
   links nothing of weft's.

   Usage: weft-mpc [--fast]      --fast does not wait for the clock between ticks. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "mpc.h"

enum { kStates = 12, kTicksPerLeg = 2500, kLegs = 4, kTicks = kTicksPerLeg * kLegs };
static const long kTickNanoseconds = 1000000;
static const double kTick = 0.001;

/* The controller's model, but for a little more weight and a side wind. */
static void advance(double* x, const double* u) {
  const double sr = sin(x[6]), cr = cos(x[6]), sp = sin(x[7]), cp = cos(x[7]);
  const double sy = sin(x[8]), cy = cos(x[8]), p = x[9], q = x[10], r = x[11];
  const double lift = (9.81 + u[0] + u[1] + u[2] + u[3]) / 1.02, turn = (q * sr + r * cr) / cp;
  const double rates[kStates] = {x[3],
                                 x[4],
                                 x[5],
                                 lift * (cr * sp * cy + sr * sy) + 0.1,
                                 lift * (cr * sp * sy - sr * cy),
                                 lift * cr * cp - 9.81,
                                 p + turn * sp,
                                 q * cr - r * sr,
                                 turn,
                                 20 * (u[1] - u[3]) - q * r,
                                 20 * (u[2] - u[0]) + p * r,
                                 u[0] - u[1] + u[2] - u[3]};
  for (int i = 0; i < kStates; ++i) x[i] += kTick * rates[i];
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static void wait_for_next(struct timespec* tick) {
  tick->tv_nsec += kTickNanoseconds;
  tick->tv_sec += tick->tv_nsec / 1000000000;
  tick->tv_nsec %= 1000000000;
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, tick, NULL);
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  const int is_fast = argc == 2 && strcmp(argv[1], "--fast") == 0;
  if (argc > 1 && !is_fast) {
    fputs("Usage: weft-mpc [--fast]\n", stderr);
    return 2;
  }
  static _Alignas(64) char scratch[MPC_SCRATCH_BYTES];
  static double state[kStates], goal[kStates], controls[MPC_INPUT_BYTES_CONTROLS / sizeof(double)];
  static double latencies[kTicks];
  const void* inputs[] = {
      [MPC_INPUT_STATE] = state, [MPC_INPUT_GOAL] = goal, [MPC_INPUT_CONTROLS] = controls};
  void* outputs[] = {controls};
  const double corners[kLegs][3] = {{1, 0, 1}, {1, 1, 1}, {0, 1, 1.5}, {0, 0, 0.5}};

  struct timespec tick;
  clock_gettime(CLOCK_MONOTONIC, &tick);
  for (int t = 0; t < kTicks; ++t) {
    memcpy(goal, corners[t / kTicksPerLeg], sizeof corners[0]);
    const double start = microseconds();
    const int status = mpc(inputs, outputs, scratch);
    latencies[t] = microseconds() - start;
    if (status != 0) {
      const char* texts[] = MPC_STATUS_TEXTS;
      fprintf(stderr, "%s\n", texts[status]);
      return 1;
    }
    advance(state, controls);
    if ((t + 1) % kTicksPerLeg == 0) {
      const double miss = hypot(hypot(state[0] - goal[0], state[1] - goal[1]), state[2] - goal[2]);
      printf("%4.1f s: at (%.6f, %.6f, %.6f), %.1f cm from the corner\n", (t + 1) * kTick, state[0],
             state[1], state[2], 100 * miss);
    }
    if (!is_fast) wait_for_next(&tick);
  }
  qsort(latencies, kTicks, sizeof latencies[0], ascending);
  printf("latency: median %.1f us, 99.9%% %.1f us, worst %.1f us\n", latencies[kTicks / 2],
         latencies[kTicks - kTicks / 1000], latencies[kTicks - 1]);
  return 0;
}
