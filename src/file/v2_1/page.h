/* The page layouts of formats 2.1 and 2.2. A page is parsed once, with its chunk table and its
 * dictionary. Reading it appends a value for each slot to an array and the entries' levels to
 * work->levels, which are then turned into nulls, lists and structs. */
#ifndef PN_FILE_V2_1_PAGE_H
#define PN_FILE_V2_1_PAGE_H

#include "file/container.h"
#include "file/v2_1/levels.h"

/* The first member of each layout's own struct. */
typedef struct pn_page_layout {
    pn_parsed base; /* with a dictionary, what the page yields are u32 codes into it */
    pn_page_kind kind;
    const pn_page *page;
    uint64_t slots; /* how many a mini-block page claims to have; otherwise 0 */
    pn_layers layers;
    pn_layers blob_layers; /* of a blob page, which wraps this one; otherwise none */
} pn_page_layout;

/* Parses the page if no read has yet. `model` is an array like the leaf's values. */
PN_STATUS pn_page_load(const pn_file_reader *reader, pn_page *page, const pn_array *model,
                       const pn_page_layout **out, pennon_error *error);

/* Appends ascending `rows`, counted from the start of the page, to a leaf and the arrays above it.
 */
PN_STATUS pn_page_read(const pn_file_reader *reader, pn_page *page, pn_rows rows,
                       const pn_path *leaf, pennon_error *error);

enum { PN_MOST_GUESSED_BYTES = 2 << 20 }; /* of one buffer, for pages that are not read yet */

/* Makes room in a leaf for `rows` like those of this page, so that it is not copied as it grows
 * from page to page. */
PN_STATUS pn_page_make_room(const pn_file_reader *reader, pn_page *page, size_t rows, pn_array *to,
                            pennon_error *error);

/* For a page with a dictionary: fills work->levels, and work->codes with checked codes. */
PN_STATUS pn_page_read_codes(const pn_file_reader *reader, const pn_page_layout *layout,
                             pn_rows rows, pennon_error *error);

/* What each layout provides. */
typedef struct pn_page_reader {
    size_t size; /* of the layout's struct */
    pennon_status (*parse)(const pn_file_reader *reader, pn_bytes message, const pn_array *model,
                           pn_page_layout *layout, pennon_error *error);
    pennon_status (*read)(const pn_file_reader *reader, const pn_page_layout *layout, pn_rows rows,
                          pn_array *values, pennon_error *error);
} pn_page_reader;

extern const pn_page_reader pn_mini_block_reader, pn_constant_reader, pn_full_zip_reader;

/* If a mini-block page holds long runs of plain values, puts those of a range of rows into
 * work->run_values and their ends into work->codes, and sets *found. */
PN_STATUS pn_mini_block_runs(const pn_file_reader *reader, const pn_page_layout *layout,
                             pn_rows rows, const pn_array *model, bool *found, pennon_error *error);

#endif
