/* An index does not record all of its analyzer. But what it did with a word shows in a row that has
 * the word: its postings count it there, or they do not. */
#ifndef PN_EXEC_SEARCH_TEXT_EVIDENCE_H
#define PN_EXEC_SEARCH_TEXT_EVIDENCE_H

#include "exec/run.h"
#include "exec/search/text_binding.h"
#include "index/text/contents.h"

/* Is shown a document's value as a row of `texts`. A finding other than 0 ends the reading. */
typedef pennon_status (*pn_judge_fn)(void *user, uint32_t document, const pn_array *texts,
                                     size_t row, int *finding, pennon_error *error);

typedef struct pn_text_sample {
    pn_run *run;
    const pn_text_column *column;
    pn_partition_reader *partition;
    pn_judge_fn judge;
    void *user;
} pn_text_sample;

/* Reads the live ones of these documents in their order, a few at first. *finding is 0 if none of
 * them gave one. */
PN_STATUS pn_text_sample_read(const pn_text_sample *sample, pn_rows documents, int *finding,
                              pennon_error *error);

/* A finding is kept in the cache, under the question and the word, for as long as the segment's
 * rows stay the same. */
typedef enum pn_text_question {
    PN_EARLIEST_RELEASE,
    PN_DISCREPANCIES,
    PN_IS_MISSED,
    PN_IS_UNDER_OTHER_STEM,
    PN_IS_DROPPED,
    PN_IS_EVER_DROPPED
} pn_text_question;
pn_cache_key pn_finding_key(const pn_partition_reader *partition, pn_text_question question,
                            pn_bytes word);
bool pn_text_recall(const pn_partition_reader *partition, pn_text_question question, pn_bytes word,
                    int *finding);
PN_STATUS pn_text_remember(const pn_partition_reader *partition, pn_text_question question,
                           pn_bytes word, int finding, pennon_error *error);

/* How often the row has the token. */
PN_STATUS pn_count_in_row(pn_analyzer *analyzer, const pn_array *texts, size_t row, pn_bytes token,
                          uint32_t *out, pennon_error *error);
/* How often the index says it has. `postings` are not weighed, and may be NULL. */
uint32_t pn_count_in_postings(const pn_postings *postings, uint32_t document);

/* The tokens that two analyzers make of each word of a text. Neither removes stop words, and they
 * split alike. */
typedef struct pn_token_pair {
    pn_bytes first, second;
} pn_token_pair;
PN_STATUS pn_analyze_twice(pn_arena *arena, pn_analyzer *first, pn_analyzer *second,
                           const char *text, pn_token_pair **out, size_t *count,
                           pennon_error *error);

#endif
