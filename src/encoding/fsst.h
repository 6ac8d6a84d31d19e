/* FSST: each byte of a compressed string is a code for a symbol of 1 to 8 bytes, except 255, which
 * stands before one literal byte. Lance stores the symbol table so:
 *
 *   byte 0       the number of symbols, n
 *   byte 3       bit 0 is clear if the strings were not compressed after all
 *   bytes 4-7    "TSSF"
 *   then         n symbols of 8 bytes, and directly after them n lengths of one byte
 *   then         zeros, up to the size that 256 symbols would take */
#ifndef PN_ENCODING_FSST_H
#define PN_ENCODING_FSST_H

#include "arrow/select.h"

enum { PN_FSST_ESCAPE = 255, PN_FSST_SYMBOL_SIZE = 8 };

typedef struct pn_fsst {
    bool compressed;
    bool is_ascii; /* every symbol is known to be */
    uint64_t symbols[256];
    uint8_t lengths[256]; /* 0 for the escape, and for codes that the table lacks */
} pn_fsst;

PN_STATUS pn_fsst_parse(pn_bytes table, pn_fsst *out, pennon_error *error);

typedef struct pn_fsst_search pn_fsst_search;

/* As pn_array_append_strings(), for compressed strings. `search` may be NULL; see fsst_search.h.
 * To *ascii_bytes, unless NULL, it adds how many of the new bytes it knows to be ASCII. */
PN_STATUS pn_fsst_append(pn_array *to, const pn_fsst *fsst, pn_strings strings, pn_rows rows,
                         pn_fsst_search *search, size_t *ascii_bytes, pennon_error *error);

#endif
