/* Reading a segment of an INVERTED index. All of it comes through the cache, and is ended by
 * pn_cached_release(). */
#ifndef PN_INDEX_TEXT_SEGMENT_H
#define PN_INDEX_TEXT_SEGMENT_H

#include "index/file.h"
#include "index/text/postings.h"
#include "index/text/token_set.h"
#include "text/analyzer.h"

/* What its metadata says. */
typedef struct pn_text_outline {
    pn_cached cached;
    pn_arena arena;
    pn_analyzer_settings settings;
    /* These are set unless the segment has an obstacle or covers no row. */
    pn_posting_format format;
    bool has_fst;
    size_t partition_count;
    const uint64_t *partitions; /* their numbers */
} pn_text_outline;

/* An analyzer or a codec that Pennon lacks is PENNON_UNSUPPORTED. *out is NULL after a failure. */
PN_STATUS pn_text_outline_load(const pn_snapshot *snapshot, const pn_segment *segment,
                               pn_workspace *work, pn_text_outline **out, pennon_error *error);

static inline bool pn_text_segment_is_read(const pn_segment *segment) {
    return !segment->obstacle && segment->covered_rows;
}

/* The rows that some documents stand for. */
typedef struct pn_documents {
    size_t count;
    const uint32_t *lengths;
    const uint64_t *places;  /* see index/vector/places.h; PN_NO_PLACE if the row is gone */
    const uint64_t *row_ids; /* NULL if those are the addresses */
} pn_documents;

typedef struct pn_text_partition {
    uint64_t number;
    pn_documents documents;
    pn_token_set tokens;
    const uint32_t *holders; /* for each token, the documents that have it */
} pn_text_partition;

/* All but its postings, as one snapshot sees it. */
typedef struct pn_text_contents {
    pn_cached cached;
    pn_arena arena;
    uint64_t documents, tokens; /* those of rows that are gone included */
    /* A live row is several documents. Before release 9 Lance made one of each item of a list, and
     * before 8 it could keep a row's old text beside the new. */
    bool repeats_rows;
    size_t partition_count;
    const pn_text_partition *partitions;
} pn_text_contents;

typedef struct pn_text_segment {
    const pn_snapshot *snapshot;
    const pn_index_list *list;
    const pn_segment *segment;
    pn_text_outline *outline;
} pn_text_segment;

PN_STATUS pn_text_contents_load(const pn_text_segment *source, pn_workspace *work,
                                pn_text_contents **out, pennon_error *error);

typedef struct pn_postings_request {
    const pn_text_partition *partition;
    uint64_t token;
    float average_length;
    bool with_positions;
} pn_postings_request;

PN_STATUS pn_postings_load(const pn_text_segment *source, const pn_postings_request *request,
                           pn_workspace *work, pn_postings **out, pennon_error *error);

#endif
