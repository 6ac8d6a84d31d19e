/* Making the symbol tables that fsst.h draws, and compressing strings with them. */
#ifndef PN_ENCODING_FSST_WRITE_H
#define PN_ENCODING_FSST_WRITE_H

#include "encoding/fsst.h"

enum { PN_FSST_TABLE_SIZE = 8 + 256 * (PN_FSST_SYMBOL_SIZE + 1) };

/* The most bytes of strings that the calls below take. */
enum { PN_FSST_MOST_BYTES = 256 << 20 };

/* Finds symbols for a BYTES array that has some bytes, and tells to how many percent of their size
 * they shrink a sample of it. `scratch` is any buffer. */
PN_STATUS pn_fsst_train(const pn_array *strings, pn_buffer *scratch, pn_fsst *out, size_t *percent,
                        pennon_error *error);

/* Appends the compressed form of each of `strings` to `to`, a BYTES array like it. */
PN_STATUS pn_fsst_compress(const pn_fsst *fsst, const pn_array *strings, pn_buffer *scratch,
                           pn_array *to, pennon_error *error);

void pn_fsst_store(const pn_fsst *fsst, uint8_t table[PN_FSST_TABLE_SIZE]);

#endif
