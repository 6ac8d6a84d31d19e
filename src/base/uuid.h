/* UUIDs, which Lance stores as bytes and spells with hyphens in file names. */
#ifndef PN_BASE_UUID_H
#define PN_BASE_UUID_H

#include "base/common.h"

enum { PN_UUID_BYTES = 16, PN_UUID_SIZE = 37 /* as text, with its NUL */ };

typedef struct pn_uuid_text {
    char text[PN_UUID_SIZE];
} pn_uuid_text;

pn_uuid_text pn_uuid_print(const uint8_t bytes[PN_UUID_BYTES]);

#endif
