/* Calls counter.weft, exported with its first argument donated. */

#include "counter.h"

int main(void) {
  static _Alignas(64) char scratch[COUNTER_SCRATCH_BYTES];
  float total[2] = {0, 10}, x[2] = {1, 2};
  const void* inputs[COUNTER_INPUT_COUNT];
  void* outputs[] = {total};
  inputs[COUNTER_INPUT_TOTAL] = total;
  inputs[COUNTER_INPUT_X] = x;
  for (int i = 0; i < 3; ++i) {
    if (counter(inputs, outputs, scratch) != 0) return 1;
  }
  return total[0] == 6 && total[1] == 22 ? 0 : 1;
}
