/* Manifests, tags and branches, and all that a reader then does on their word. */
#include "harness/mutate.h"
#include "harness/read.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_bundle(data, size, room, seed, FILE_MANIFEST | FILE_REF);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_table((pn_bytes){data, size}, READ_EVERY_WAY, true);
    return 0;
}
