/* Reading a partition of an INVERTED segment.
 *
 * Four of its columns grow with the table, and a search needs little of each. So they are read in
 * place at first, and loaded into the cache once that has cost about as much as loading. Those of a
 * remote table are loaded at once; see prefetch.h. */
#ifndef PN_INDEX_TEXT_PARTITION_H
#define PN_INDEX_TEXT_PARTITION_H

#include "index/text/documents.h"
#include "index/text/segment.h"
#include "index/text/token_set.h"

typedef enum pn_partition_file {
    PN_DOCS_FILE,
    PN_TOKENS_FILE,
    PN_INVERT_FILE,
    PN_PARTITION_FILES
} pn_partition_file;

typedef enum pn_partition_column {
    PN_PARTITION_TOKENS,
    PN_PARTITION_HOLDERS, /* for each token, how many documents have it */
    PN_PARTITION_LENGTHS,
    PN_PARTITION_ROWS,
    PN_PARTITION_COLUMNS
} pn_partition_column;

/* Threads share it. */
typedef struct pn_text_partition {
    uint64_t number;
    uint64_t identity; /* for caching what its files hold */
    uint64_t basis;    /* a hash of the segment's live rows, for caching what those show */
    size_t document_count, token_count;
    uint64_t total_length;
    _Atomic int64_t reads_in_place[PN_PARTITION_COLUMNS]; /* a load sets it below 0 */
} pn_text_partition;

/* For one thread. It starts as {source, partition, work}, which outlive it. */
typedef struct pn_partition_reader {
    const pn_text_segment *source;
    pn_text_partition *partition;
    pn_workspace *work;

    struct pn_loaded_column *loaded[PN_PARTITION_COLUMNS];
    pn_index_file files[PN_PARTITION_FILES]; /* each is opened when it is first needed */
    pn_array column;                         /* the last one read */
} pn_partition_reader;

/* Closes its files, so that many readers need few descriptors. It stays usable. */
void pn_partition_pause(pn_partition_reader *reader);
void pn_partition_reader_close(pn_partition_reader *reader);

/* Fills the reader's partition, which has only its number so far. */
PN_STATUS pn_partition_describe(pn_partition_reader *reader, pennon_error *error);

/* The calls after these three do so as they need. */
PN_STATUS pn_partition_open_file(pn_partition_reader *self, pn_partition_file which,
                                 pennon_error *error);
PN_STATUS pn_partition_load_column(pn_partition_reader *self, pn_partition_column which,
                                   pennon_error *error);
/* Takes the column from the cache, if it is there. */
bool pn_partition_is_loaded(pn_partition_reader *self, pn_partition_column which);

/* Calls `visit` for each token that matches. It may use the reader. */
PN_STATUS pn_partition_match_tokens(pn_partition_reader *reader, const pn_fuzzy *wanted,
                                    pn_token_fn visit, void *user, pennon_error *error);

#define PN_NO_TOKEN UINT64_MAX
/* *out is its number, or PN_NO_TOKEN. */
PN_STATUS pn_partition_find_token(pn_partition_reader *reader, pn_bytes token, uint64_t *out,
                                  pennon_error *error);

PN_STATUS pn_partition_count_holders(pn_partition_reader *reader, uint64_t token, uint32_t *out,
                                     pennon_error *error);

/* Calls `visit` for every token, in the order of their bytes. */
PN_STATUS pn_partition_each_token(pn_partition_reader *reader, pn_token_fn visit, void *user,
                                  pennon_error *error);

/* Calls `visit` with the postings of every token, in the order of their numbers. They are neither
 * weighed nor cached, and `visit` does not use the reader. */
typedef pennon_status (*pn_postings_fn)(void *user, uint64_t token, const pn_postings *postings,
                                        pennon_error *error);
PN_STATUS pn_partition_each_postings(pn_partition_reader *reader, bool with_positions,
                                     pn_postings_fn visit, void *user, pennon_error *error);

typedef struct pn_postings_request {
    float average_length; /* 0: they are not weighed */
    bool with_positions;
} pn_postings_request;

/* Through the cache; *out is ended by pn_cached_release(). */
PN_STATUS pn_partition_read_postings(pn_partition_reader *reader, uint64_t token,
                                     pn_postings_request request, pn_postings **out,
                                     pennon_error *error);
/* The same by the token's text. *out is NULL if no document has it. */
PN_STATUS pn_partition_find_postings(pn_partition_reader *reader, pn_bytes token,
                                     pn_postings_request request, pn_postings **out,
                                     pennon_error *error);

PN_STATUS pn_partition_find_row(pn_partition_reader *reader, uint32_t document,
                                pn_document_row *out, pennon_error *error);
/* All of them. They last as long as the reader. */
PN_STATUS pn_partition_load_rows(pn_partition_reader *reader, const pn_documents **out,
                                 pennon_error *error);

#endif
