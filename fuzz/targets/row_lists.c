/* Deletion files, and the row ids and row versions that manifests hold. */
#include "harness/mutate.h"
#include "harness/read.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_bundle(data, size, room, seed, FILE_MANIFEST | FILE_DELETIONS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_table((pn_bytes){data, size}, READ_ROW_IDS, false);
    return 0;
}
