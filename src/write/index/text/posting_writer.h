/* Writing a partition's file of postings, one term after another. */
#ifndef PN_WRITE_INDEX_TEXT_POSTING_WRITER_H
#define PN_WRITE_INDEX_TEXT_POSTING_WRITER_H

#include "index/text/postings.h"
#include "write/index/file_writer.h"

typedef struct pn_posting_writer pn_posting_writer;

typedef struct pn_partition_documents {
    uint64_t count, tokens;
    const uint32_t *lengths; /* they outlive the writer */
} pn_partition_documents;

typedef struct pn_posting_layout {
    pn_posting_format format;
    bool has_positions, has_impacts;
} pn_posting_layout;

/* The caller closes *out, also after a failure. */
PN_STATUS pn_posting_writer_open(pn_index_build *build, const char *name, pn_posting_layout layout,
                                 pn_partition_documents documents, pn_posting_writer **out,
                                 pennon_error *error);
/* Accepts NULL. */
void pn_posting_writer_close(pn_posting_writer *self);

/* For its metadata, which the caller adds. */
pn_index_writer *pn_posting_writer_file(pn_posting_writer *self);

/* Starts a term that is in so many documents. It ends with the last of them. */
void pn_posting_writer_start_term(pn_posting_writer *self, uint32_t documents);
/* The term's postings in its next run, whose documents the partition numbers from `first` on. */
PN_STATUS pn_posting_writer_add(pn_posting_writer *self, pn_bytes postings, uint32_t first,
                                pennon_error *error);

PN_STATUS pn_posting_writer_finish(pn_posting_writer *self, pennon_error *error);

/* Says in a file's metadata that postings are in format 2, which a build writes. */
void pn_describe_postings(pn_index_writer *file, bool has_positions);

#endif
