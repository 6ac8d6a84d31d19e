/* Scalar, vector and text indexes: their files, and the manifest's list of them. */
#include "harness/mutate.h"
#include "harness/read.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_bundle(data, size, room, seed, FILE_MANIFEST | FILE_INDEX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_table((pn_bytes){data, size}, READ_INDEXES | READ_VERIFIED, false);
    return 0;
}
