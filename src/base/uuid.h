/* UUIDs, which Lance stores as bytes and spells with hyphens in file names. */
#ifndef PN_BASE_UUID_H
#define PN_BASE_UUID_H

#include "base/error.h"

enum { PN_UUID_BYTES = 16, PN_UUID_SIZE = 37 /* as text, with its NUL */ };

typedef struct pn_uuid_text {
    char text[PN_UUID_SIZE];
} pn_uuid_text;

pn_uuid_text pn_uuid_print(const uint8_t bytes[PN_UUID_BYTES]);

/* The reverse. False, with `bytes` undefined, unless the text is just as that prints it. */
bool pn_uuid_parse(const char *text, uint8_t bytes[PN_UUID_BYTES]);

/* A random one (version 4), from the kernel, so that a forked child never repeats its parent's. */
PN_STATUS pn_uuid_generate(uint8_t bytes[PN_UUID_BYTES], pennon_error *error);

#endif
