#include "base/seal.h"

#include "base/crc32c.h"

#define MAGIC "PNSEALED"

enum { SUM_AT = 8, VERSION_AT = 12, VERSION = 1 };

static uint32_t sum_of(pn_bytes file) {
    return pn_crc32c(0, file.data + VERSION_AT, file.size - VERSION_AT);
}

void pn_seal_write(uint8_t *file, size_t size) {
    assert(size >= PN_SEAL_SIZE);
    pn_copy(file, MAGIC, SUM_AT);
    pn_store_uint(file + VERSION_AT, VERSION, 4);
    pn_store_uint(file + SUM_AT, sum_of((pn_bytes){file, size}), 4);
}

bool pn_is_sealed(pn_bytes file) {
    return file.size >= PN_SEAL_SIZE && memcmp(file.data, MAGIC, SUM_AT) == 0;
}

pennon_status pn_seal_check(pn_bytes file, pennon_error *error) {
    if (!pn_is_sealed(file) || pn_load(file.data + SUM_AT, 4) == sum_of(file)) return PENNON_OK;
    return pn_corrupt(error, "it does not match its checksum");
}
