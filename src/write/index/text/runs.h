/* The first half of a build. All cores analyze the rows, and turn each stretch of them into a run,
 * which is a small index. Runs stay in memory while they fit, and otherwise go to a spill file.
 *
 *   u64 for each document     its row's name; a row without a token is no document
 *   u32 for each document     its number of tokens
 *   for each term, ascending  a pn_run_term, the term's text, and its postings
 *
 * A posting is varints: the gap from the last document, or from 0; the frequency; and if the index
 * has positions, the gaps between them. */
#ifndef PN_WRITE_INDEX_TEXT_RUNS_H
#define PN_WRITE_INDEX_TEXT_RUNS_H

#include "runtime/spill.h"
#include "text/analyzer.h"
#include "write/index/builder.h"

typedef struct pn_run_term {
    uint32_t text_size, documents, postings_size;
} pn_run_term;

typedef struct pn_text_run {
    uint64_t first_row; /* among the build's */
    uint64_t documents, tokens, terms, term_bytes;
    uint64_t size;
    pn_buffer bytes;   /* empty if it is spilled */
    uint64_t position; /* in the spill file */
} pn_text_run;

/* Starts as {0}. */
typedef struct pn_text_runs {
    pn_buffer list; /* of pn_text_run, in the order of their rows */
    pn_spill spill;
} pn_text_runs;

/* The caller releases *out, also after a failure. */
PN_STATUS pn_text_runs_make(const pn_index_build *build, const pn_analyzer_settings *settings,
                            pn_text_runs *out, pennon_error *error);
void pn_text_runs_release(pn_text_runs *runs);

/* Appends some of a run's bytes. */
PN_STATUS pn_text_run_read(const pn_text_runs *runs, const pn_text_run *run, uint64_t start,
                           size_t size, pn_buffer *out, pennon_error *error);

/* Terms are in the order of their bytes, and so are these, unless they are equal. */
static inline uint64_t pn_term_prefix(pn_bytes term) {
    uint64_t prefix = 0;
    pn_copy(&prefix, term.data, pn_min(term.size, sizeof prefix));
    return __builtin_bswap64(prefix);
}

static inline int pn_compare_terms(pn_bytes a, pn_bytes b) {
    const int order = memcmp(a.data, b.data, pn_min(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

#endif
