/* Decoding rows of one page of format 2.0. */
#ifndef PN_FILE_V2_0_PAGE_H
#define PN_FILE_V2_0_PAGE_H

#include "file/flat.h"
#include "file/v2_0/encoding.h"

typedef struct pn_v2_0_page {
    pn_parsed base;
    const pn_v2_0_encoding *encoding;
    uint64_t serial;     /* no other page in the process has it */
    uint64_t first_item; /* of a list's page, in the column of the items */
    uint64_t null_key;   /* of a dictionary field's page */
} pn_v2_0_page;

/* A page, and who reads it. */
typedef struct pn_v2_0_source {
    const pn_file_reader *reader;
    const pn_selector *selector;
    const pn_v2_0_page *page;
} pn_v2_0_source;

/* Sets source->page, parsing `page` of `column` if nobody has. `model` is an array of its type. */
PN_STATUS pn_v2_0_page_open(pn_v2_0_source *source, pn_column *column, pn_page *page,
                            const pn_array *model, pennon_error *error);

/* Appends rows of a page that is neither a list's nor an unpacked struct's. Text is checked. */
PN_STATUS pn_v2_0_page_read(const pn_v2_0_source *source, pn_rows rows, pn_array *out,
                            pennon_error *error);

/* The offsets of a list's page. */
PN_STATUS pn_v2_0_page_offsets(const pn_v2_0_source *source, pn_flat_offsets *out,
                               pennon_error *error);

/* For a text column's dictionary page: puts the rows' positions in the page's dictionary, whose
 * first value is null, in the workspace's `codes`, and tells whether any is that one. */
PN_STATUS pn_v2_0_page_codes(const pn_v2_0_source *source, pn_rows rows, bool *has_nulls,
                             pennon_error *error);

#endif
