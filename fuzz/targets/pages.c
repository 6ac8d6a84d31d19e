/* Data files of every format: footers, layouts and encodings. */
#include "harness/mutate.h"
#include "harness/read.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_bundle(data, size, room, seed, FILE_DATA);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_table((pn_bytes){data, size}, READ_ROWS, false);
    return 0;
}
