/* How the values of a 2.1 or 2.2 page are compressed: a tree, parsed once from the page's metadata.
 * One tree stands for up to three byte formats, depending on where it is used; see decode.h. */
#ifndef PN_ENCODING_ENCODING_H
#define PN_ENCODING_ENCODING_H

#include "encoding/compression.h"
#include "encoding/fsst.h"

/* Numbered as the format numbers them. */
typedef enum pn_encoding_kind {
    PN_ENCODING_FLAT = 1,
    PN_ENCODING_VARIABLE = 2,
    PN_ENCODING_CONSTANT = 3, /* only without a value: all null */
    PN_ENCODING_OUT_OF_LINE_BITPACKING = 4,
    PN_ENCODING_INLINE_BITPACKING = 5,
    PN_ENCODING_FSST = 6,
    PN_ENCODING_RLE = 8,
    PN_ENCODING_BYTE_STREAM_SPLIT = 9,
    PN_ENCODING_GENERAL = 10,
    PN_ENCODING_FIXED_SIZE_LIST = 11,
    PN_ENCODING_PACKED_STRUCT = 12,
    PN_ENCODING_VARIABLE_PACKED_STRUCT = 13
} pn_encoding_kind;

typedef struct pn_encoding pn_encoding;

/* A field of a packed struct. In the variable form it has an encoding, and may have a length. */
typedef struct pn_packed_field {
    const pn_encoding *encoding;
    uint64_t bits; /* of the value, or of the length before it */
    bool has_length;
} pn_packed_field;

struct pn_encoding {
    pn_encoding_kind kind;
    /* Of a value when decoded; of an offset in VARIABLE. It is 8, 16, 32 or 64, except in FLAT. */
    uint64_t bits;
    uint64_t packed_bits;     /* OUT_OF_LINE_BITPACKING */
    uint64_t items;           /* FIXED_SIZE_LIST: in a value */
    bool has_validity;        /* FIXED_SIZE_LIST: of its items */
    pn_codec codec;           /* GENERAL */
    const pn_fsst *fsst;      /* FSST */
    const pn_encoding *inner; /* GENERAL, FSST, FIXED_SIZE_LIST, PACKED_STRUCT */
    size_t field_count;
    const pn_packed_field *fields;
};

/* Parses a CompressiveEncoding message. What no stable format has is refused by name. */
PN_STATUS pn_encoding_parse(pn_bytes message, pn_arena *arena, const pn_encoding **out,
                            pennon_error *error);

const char *pn_encoding_name(uint64_t kind);

#endif
