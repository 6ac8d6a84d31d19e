/* A page of format 2.0 is described by a tree of ArrayEncoding messages, whose leaves name the
 * page's buffers.
 *
 *   flat              values of so many bits, side by side; the buffer may be compressed whole
 *   nullable          no nulls, all nulls, or a bitmap; null rows keep their slots
 *   fixed-size list   its items, so many to a row
 *   binary            a u64 end offset for each row, and the bytes; the offset of a null row has
 *                     `null_mark` added
 *   list              offsets likewise; they restart in each page, while the items run on in
 *                     columns of their own
 *   struct            nothing: the fields have their own columns, and no struct is null
 *   dictionary        indices, and the page's distinct values
 *   FSST              a binary encoding of compressed strings
 *   packed struct     one buffer of rows, each holding its fixed-width fields in order */
#ifndef PN_FILE_V2_0_ENCODING_H
#define PN_FILE_V2_0_ENCODING_H

#include "encoding/fsst.h"
#include "file/container.h"

/* But for the first, these are the message's field numbers. */
typedef enum pn_v2_0_kind {
    PN_V2_0_ALL_NULL = 0,
    PN_V2_0_FLAT = 1,
    PN_V2_0_NULLABLE = 2,
    PN_V2_0_FIXED_LIST = 3,
    PN_V2_0_LIST = 4,
    PN_V2_0_STRUCT = 5,
    PN_V2_0_BINARY = 6,
    PN_V2_0_DICTIONARY = 7,
    PN_V2_0_FSST = 8,
    PN_V2_0_PACKED = 9
} pn_v2_0_kind;

/* A nullable encoding without nulls is replaced by its values' encoding. */
typedef struct pn_v2_0_encoding {
    pn_v2_0_kind kind;
    uint64_t bits;  /* of a flat value */
    uint64_t count; /* a fixed-size list's dimension; a list's or a dictionary's items */
    uint64_t null_mark;
    uint64_t buffer_index; /* of flat values or packed rows */
    pn_extent buffer;
    pn_codec codec; /* 0: none */
    const pn_fsst *fsst;
    const struct pn_v2_0_encoding *index;  /* the bitmap, the offsets or the indices */
    const struct pn_v2_0_encoding *values; /* the values, the items or the bytes */
    size_t field_count;
    const uint64_t *field_starts; /* in a packed row; one more gives the row's size */
} pn_v2_0_encoding;

/* The tree is complete, and its bitmaps, offsets and bytes are flat and of the right widths. */
PN_STATUS pn_v2_0_parse(const pn_page *page, pn_arena *arena, const pn_v2_0_encoding **out,
                        pennon_error *error);

/* Tells without parsing the page. */
bool pn_v2_0_is_list(const pn_page *page);

const char *pn_v2_0_kind_name(uint64_t kind);

#endif
