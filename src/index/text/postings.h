/* The documents that hold one token, decoded and weighed. The bounds that an index stores hold only
 * under its writer's statistics, so those here are worked out from the weights themselves. */
#ifndef PN_INDEX_TEXT_POSTINGS_H
#define PN_INDEX_TEXT_POSTINGS_H

#include "arrow/array.h"
#include "index/text/format.h"
#include "runtime/cache.h"

/* Documents are searched in windows of this many, which start at its multiples. */
enum { PN_TEXT_WINDOW = 4096 };

/* How many of some ascending documents come before `document`. */
static inline size_t pn_documents_before(const uint32_t *documents, size_t count,
                                         uint64_t document) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (documents[middle] < document) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

typedef struct pn_posting_window {
    uint32_t number;
    uint32_t first; /* of its postings */
    float bound;    /* their largest weight */
} pn_posting_window;

typedef struct pn_postings {
    pn_cached cached; /* ended by pn_cached_release() */
    size_t count;
    pn_buffer documents;   /* uint32_t, ascending */
    pn_buffer frequencies; /* uint32_t; weighing turns them into the weights */
    pn_buffer positions;   /* uint32_t, document after document; may be empty */

    /* Weighing sets these. */
    pn_buffer weights; /* float */
    pn_buffer bounds;  /* float: the largest weight of each PN_TEXT_BLOCK documents */
    pn_buffer windows; /* pn_posting_window: those that have a posting, ascending */
    pn_buffer starts;  /* uint64_t, one more than `count`: into the positions, if there are any */
} pn_postings;

/* NULL when memory runs out. */
pn_postings *pn_postings_create(void);

/* How a segment stores them. */
typedef struct pn_posting_format {
    size_t block_size;
    bool has_varint_tails;
    bool has_position_stream, packs_positions;
} pn_posting_format;

/* `blocks` is an array of bytes, and is not trusted. `count` is at most `document_count`. */
PN_STATUS pn_postings_decode(pn_postings *postings, const pn_posting_format *format,
                             const pn_array *blocks, size_t count, size_t document_count,
                             pennon_error *error);
/* After that, from all the bytes that the token has in its column of positions. */
PN_STATUS pn_postings_decode_positions(pn_postings *postings, const pn_posting_format *format,
                                       pn_bytes stored, pennon_error *error);

/* Writes the length of each of some ascending documents. */
typedef pennon_status (*pn_lengths_fn)(void *user, const uint32_t *documents, size_t count,
                                       uint32_t *out, pennon_error *error);

PN_STATUS pn_postings_weigh(pn_postings *postings, pn_lengths_fn get_lengths, void *user,
                            float average_length, pennon_error *error);

size_t pn_postings_size(const pn_postings *postings);

#endif
