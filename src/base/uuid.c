#include "base/uuid.h"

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
