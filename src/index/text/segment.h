/* The metadata of a segment of an INVERTED index. */
#ifndef PN_INDEX_TEXT_SEGMENT_H
#define PN_INDEX_TEXT_SEGMENT_H

#include "index/file.h"
#include "index/text/postings.h"
#include "text/analyzer.h"

/* It comes through the cache, and is ended by pn_cached_release(). */
typedef struct pn_text_outline {
    pn_cached cached;
    pn_arena arena;
    pn_analyzer_settings settings;
    bool is_ours; /* Pennon wrote it, so that analyzer made all of its tokens */
    /* These are set unless the segment has an obstacle or covers no row. */
    pn_posting_format format;
    bool has_fst;
    size_t partition_count;
    const uint64_t *partitions; /* their numbers */
} pn_text_outline;

/* An analyzer or a codec that Pennon lacks is PENNON_UNSUPPORTED. *out is NULL after a failure. */
PN_STATUS pn_text_outline_load(const pn_snapshot *snapshot, const pn_segment *segment,
                               pn_workspace *work, pn_text_outline **out, pennon_error *error);

/* Sets only how the files are laid out, from the schema of metadata.lance: `format` and `has_fst`.
 * That needs no analyzer. */
PN_STATUS pn_text_outline_read_format(const pn_field *schema, pn_text_outline *out,
                                      pennon_error *error);

static inline bool pn_is_text_index_of(const pn_index *index, int32_t field_id) {
    return index->kind == PN_INDEX_INVERTED && index->field_count == 1 &&
           index->field_ids[0] == field_id;
}

static inline bool pn_text_segment_is_read(const pn_segment *segment) {
    return !segment->obstacle && segment->covered_rows;
}

typedef struct pn_text_segment {
    const pn_snapshot *snapshot;
    const pn_index_list *list;
    const pn_segment *segment;
    pn_text_outline *outline;
} pn_text_segment;

/* Caches and returns the item if `status` is good. Otherwise it ends it, and returns NULL. */
void *pn_cache_or_release(pn_cache *cache, pn_cache_key key, pn_cached *item, pennon_status status);

#endif
