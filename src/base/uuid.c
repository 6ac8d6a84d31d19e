#include "base/uuid.h"

#include <stdlib.h>
#include <unistd.h>

pn_uuid_text pn_uuid_print(const uint8_t bytes[PN_UUID_BYTES]) {
    pn_uuid_text uuid = {0};
    char *next = uuid.text;
    for (size_t i = 0; i < PN_UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) *next++ = '-';
        *next++ = "0123456789abcdef"[bytes[i] >> 4];
        *next++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return uuid;
}

bool pn_uuid_parse(const char *text, uint8_t bytes[PN_UUID_BYTES]) {
    if (strlen(text) != PN_UUID_SIZE - 1) return false;
    const char *next = text;
    for (size_t i = 0; i < PN_UUID_BYTES; i++, next += 2) {
        next += i == 4 || i == 6 || i == 8 || i == 10;
        bytes[i] = (uint8_t)strtoul((char[]){next[0], next[1], 0}, NULL, 16);
    }
    return strcmp(pn_uuid_print(bytes).text, text) == 0;
}

pennon_status pn_uuid_generate(uint8_t bytes[PN_UUID_BYTES], pennon_error *error) {
    if (getentropy(bytes, PN_UUID_BYTES) != 0)
        return pn_fail(error, PENNON_STORAGE, "the system gives no random bytes for a new name");
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);
    return PENNON_OK;
}
