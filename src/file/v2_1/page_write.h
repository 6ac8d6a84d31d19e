/* Encoding the draft of a page, in the layout and the encodings that suit its values. No I/O and no
 * locks: any thread can do it, and the bytes depend on the draft alone. */
#ifndef PN_FILE_V2_1_PAGE_WRITE_H
#define PN_FILE_V2_1_PAGE_WRITE_H

#include "encoding/encode.h"
#include "file/v2_1/page_draft.h"

enum { PN_MOST_PAGE_BUFFERS = 4, PN_CHUNKS_BUFFER = 1 };

/* A chunk states the size of its levels in a u16, and as runs each can take three bytes. */
enum { PN_MOST_CHUNK_LEVELS = 16 << 10 };

typedef struct pn_encoded_page {
    uint64_t rows;
    pn_proto_writer layout; /* a PageLayout message */
    bool is_mini_block;
    size_t buffer_count;
    pn_buffer buffers[PN_MOST_PAGE_BUFFERS];
} pn_encoded_page;

typedef struct pn_page_options {
    pn_format format;
    bool is_small;
} pn_page_options;

/* Uses the draft up, which has a row. *out is to be released, whatever the result. */
PN_STATUS pn_page_encode(pn_encoder *encoder, pn_page_options options, pn_page_draft *draft,
                         pn_encoded_page *out, pennon_error *error);
/* Accepts {0}, and leaves that. */
void pn_encoded_page_release(pn_encoded_page *page);

/* The most metadata that the page of a draft will add to its file. */
size_t pn_page_metadata_bytes(const pn_page_draft *draft);

/* The rest is for the layouts. */

/* A page on its way. Its levels use only the layers' own, and nothing lies under its nulls. */
typedef struct pn_page_work {
    const pn_leaf *leaf;
    pn_encoder *encoder;
    pn_page_options options;
    pn_memory *memory;
    pn_arena arena;
    pn_layers layers;
    pn_levels *levels;
    pn_array *values;
    size_t null_count;          /* among the values */
    const pn_array *dictionary; /* of a dictionary field, whose values are codes; else NULL */

    pn_encoded_page *out;
    /* What choosing an encoding makes of the values. */
    pn_distinct distinct;
    pn_array codes, narrow_codes, compressed;
} pn_page_work;

/* How a page's values are to be stored. */
typedef struct pn_value_plan {
    const pn_encoding *encoding;
    const pn_array *from;       /* the values, their codes or their form under FSST */
    const pn_array *dictionary; /* with codes */
    /* A chunk has at most so many values, a power of two; strings also about so many bytes. */
    size_t chunk_values, chunk_bytes;
    uint64_t size, cost; /* estimated bytes of the values, and those with a handicap */
} pn_value_plan;

/* Plans a mini-block page, or leaves out->encoding NULL if the values are too large for one. */
PN_STATUS pn_plan_chunks(pn_page_work *work, pn_value_plan *out, pennon_error *error);
/* Plans a full-zip page. */
PN_STATUS pn_plan_each(pn_page_work *work, pn_value_plan *out, pennon_error *error);
/* How many values a chunk takes that starts at `first`. */
size_t pn_plan_chunk_length(const pn_value_plan *plan, size_t first);

/* Each adds its layout's message and buffers to work->out. A mini-block page cannot hold very many
 * levels between two values, and then adds nothing. */
PN_STATUS pn_mini_block_write(pn_page_work *work, const pn_value_plan *plan, bool *was_written,
                              pennon_error *error);
PN_STATUS pn_full_zip_write(pn_page_work *work, const pn_value_plan *plan, pennon_error *error);
/* For a page without any value, or one that pn_is_constant() accepts. */
PN_STATUS pn_constant_write(pn_page_work *work, pennon_error *error);
bool pn_is_constant(const pn_page_work *work);

/* The encoding for blocks of `levels`, none of which is above `highest`. */
pn_encoding pn_level_encoding(const pn_page_work *work, const pn_array *levels, uint16_t highest);

#endif
