/* Calls the exported function `subject` once. Standard input has the number of inputs and of
   outputs and the scratch's size, the size of each array, and the inputs' bytes. The outputs' bytes
   go to standard output, and the status is the function's. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int subject(const void* const* inputs, void* const* outputs, void* scratch);

static void read_bytes(void* into, size_t bytes) {
  if (fread(into, 1, bytes, stdin) != bytes) abort();
}

/* What is read before it is written is NaN. */
static void* spoiled(size_t bytes) {
  return memset(aligned_alloc(64, (bytes / 64 + 1) * 64), 0xff, bytes);
}

int main(void) {
  uint64_t counts[3];
  read_bytes(counts, sizeof counts);
  const size_t inputs = counts[0], arrays = inputs + counts[1];
  uint64_t* sizes = spoiled(arrays * sizeof *sizes);
  void** data = spoiled(arrays * sizeof *data);
  read_bytes(sizes, arrays * sizeof *sizes);
  for (size_t i = 0; i < arrays; ++i) {
    data[i] = spoiled(sizes[i]);
    if (i < inputs) read_bytes(data[i], sizes[i]);
  }
  const int status = subject((const void* const*)data, data + inputs, spoiled(counts[2]));
  for (size_t i = inputs; i < arrays; ++i) fwrite(data[i], 1, sizes[i], stdout);
  return status;
}
