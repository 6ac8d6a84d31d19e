/* One question put to one segment of a scalar index, and what the kinds share in answering it.
 *
 * An index is sorted and summarised by its writer's rules, which are not ours: there NaNs have a
 * sign and -0.0 is below 0.0. So no key is ever searched for. Bounds only say which keys need not
 * be read, and the filter's own condition is run on the others. */
#ifndef PN_INDEX_SCALAR_SCALAR_PROBE_H
#define PN_INDEX_SCALAR_SCALAR_PROBE_H

#include "expr/bind/bounds.h"
#include "index/file.h"
#include "index/scalar/row_set.h"

#define PN_BTREE_SUMMARY_FILE "page_lookup.lance"
#define PN_BTREE_PAGE_FILE "page_data.lance"
#define PN_BITMAP_FILE "bitmap_page_lookup.lance"
#define PN_ZONEMAP_FILE "zonemap.lance"
#define PN_BLOOM_FILTER_FILE "bloomfilter.lance"
#define PN_NGRAM_FILE "ngram_postings.lance"

/* For which rows is `condition` true, or with `negated` false? Or, if there are `labels`: which
 * rows' lists hold one of them? */
typedef struct pn_question {
    int32_t field_id;
    const pn_type *type; /* of the keys */
    const pn_term *condition;
    bool negated;
    const pn_bounds_test *bounds;
    bool null_passes;
    const pn_value *labels; /* ascending, and not null */
    size_t label_count;
} pn_question;

typedef struct pn_scalar_probe {
    const pn_snapshot *snapshot;
    const pn_index_list *list;
    pn_workspace *work;
    pn_evaluator *evaluator;
    pennon_error *error;

    const pn_question *question;
    const pn_segment *segment;
    bool may_have_old_keys;
    uint64_t budget; /* with more matches than this, a scan is cheaper */
    /* For each fragment, in table order. */
    bool *is_asked;
    pn_row_set *found; /* starts empty, and stays so unless the fragment is asked about */
    bool has_declined;

    pn_index_file file;
    const char *file_name;
    size_t prefetched_end; /* the chosen entries before this one have been fetched ahead */
    pn_buffer chosen, passed, positions; /* scratch */
    void *kind_state;                    /* for the visitors of a kind's `search` */
} pn_scalar_probe;

/* Some rows of an index file, decoded and checked. */
enum { PN_PART_COLUMNS = 7 };
typedef struct pn_index_part {
    pn_cached cached;
    pn_array columns[PN_PART_COLUMNS];
    uint64_t page_rows;  /* of a btree */
    bool counts_deleted; /* of a Bloom filter; see pn_zones_search() */
} pn_index_part;

/* Entries of a summary that follow each other: pages, keys or zones. */
typedef struct pn_entries {
    size_t first, count;
} pn_entries;

typedef struct pn_tally pn_tally;

/* A summary is the part of a segment that every question needs. Its first column has a row for
 * each entry. `search` adds all rows that match to `found`, or declines. Only a loose kind adds
 * others, but any kind may add deleted ones. */
typedef struct pn_scalar_kind {
    const char *summary_file;
    pennon_status (*read_summary)(pn_scalar_probe *probe, pn_rows all, pn_index_part *out);
    pennon_status (*search)(pn_scalar_probe *probe, const pn_index_part *summary);
    /* For a kind that names rows: the file in which it does, and the sum of all that it says. */
    const char *entry_file;
    pennon_status (*tally)(pn_scalar_probe *probe, pn_tally *out);
    /* Whether it can narrow a question, whose bounds may not be made yet. NULL: any. */
    bool (*serves)(const pn_question *question);
    bool is_loose;
} pn_scalar_kind;

extern const pn_scalar_kind pn_btree_kind, pn_bitmap_kind, pn_zonemap_kind, pn_bloom_filter_kind,
    pn_ngram_kind;

/* NULL for a kind that is not a scalar one. */
const pn_scalar_kind *pn_scalar_kind_of(pn_index_kind kind);

/* Refuses a B-tree whose pages are not in PN_BTREE_PAGE_FILE. Any other file passes. */
PN_STATUS pn_btree_check_layout(const pn_index_file *summary, pennon_error *error);

PN_STATUS pn_scalar_probe_run(pn_scalar_probe *probe, const pn_scalar_kind *kind);

typedef pennon_status pn_run_reader(pn_scalar_probe *probe, pn_entries entries,
                                    const pn_index_part *summary, pn_index_part *out);
typedef pennon_status pn_run_visitor(pn_scalar_probe *probe, const pn_index_part *run);

/* Visits the part of each run of entries in probe->chosen. It is read if the cache lacks it. No run
 * crosses a multiple of `longest`, which is below 2^16, so that questions meet the same parts. */
PN_STATUS pn_scalar_probe_each_run(pn_scalar_probe *probe, const pn_index_part *summary,
                                   size_t longest, pn_run_reader *read, pn_run_visitor *visit);

/* Moves *run, which starts as {0}, on to the next such run that the cache lacks, if there is one.
 */
bool pn_scalar_probe_next_unread(const pn_scalar_probe *probe, const pn_index_part *summary,
                                 size_t longest, pn_entries *run);

/* Makes it probe->file, unless it is already. */
PN_STATUS pn_scalar_probe_open(pn_scalar_probe *probe, const char *name);
void pn_scalar_probe_close(pn_scalar_probe *probe);
/* From that file. A column of another type, if `type` is not NULL, is PENNON_UNSUPPORTED. */
PN_STATUS pn_scalar_probe_read(pn_scalar_probe *probe, const char *column, const pn_type *type,
                               pn_rows rows, pn_array *out);

/* What a summary tells of some rows. */
typedef struct pn_block {
    bool has_nulls, has_nans, has_others; /* each: may have */
    pn_value low, high;                   /* of the others; null if not known */
} pn_block;

typedef enum pn_verdict { PN_NONE_PASS, PN_SOME_MAY_PASS, PN_ALL_PASS } pn_verdict;

pn_verdict pn_question_judge(const pn_question *question, const pn_block *block);

/* Sets a bit of `out` for each key that answers the question. */
PN_STATUS pn_scalar_probe_test(pn_scalar_probe *probe, const pn_array *keys, pn_buffer *out);

/* Adds a row for each bit i that is set among `count`. The segment's name for it is names[i], or
 * without those first + i. */
PN_STATUS pn_scalar_probe_add(pn_scalar_probe *probe, const uint64_t *names, uint64_t first,
                              const uint8_t *bits, size_t count);

/* What is found in a fragment, or NULL if it is gone or not asked about. */
static inline pn_row_set *pn_scalar_probe_found(const pn_scalar_probe *probe,
                                                const pn_fragment *fragment) {
    if (!fragment) return NULL;
    size_t place = (size_t)(fragment - probe->snapshot->fragments);
    return probe->is_asked[place] ? &probe->found[place] : NULL;
}

#endif
