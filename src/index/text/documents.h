/* The rows that the documents of a partition stand for. */
#ifndef PN_INDEX_TEXT_DOCUMENTS_H
#define PN_INDEX_TEXT_DOCUMENTS_H

#include "index/text/postings.h"
#include "index/vector/places.h"

/* Each column's index numbers its documents in its own way, so a query on several walks the table
 * instead, in stretches of PN_TEXT_WINDOW physical rows. A run is documents that follow each other
 * in one window, and whose rows are in one stretch or gone. */
typedef struct pn_document_run {
    uint64_t stretch;
    uint32_t first, end;
} pn_document_run;

typedef struct pn_documents {
    size_t count;
    const uint64_t *places;  /* PN_NO_PLACE if the row is gone */
    const uint64_t *row_ids; /* NULL if those are the addresses */
    size_t run_count;
    const pn_document_run *runs; /* by stretch */
} pn_documents;

/* Sets its runs, in the arena. */
PN_STATUS pn_documents_find_runs(pn_documents *documents, const pn_snapshot *snapshot,
                                 pn_arena *arena, pennon_error *error);

size_t pn_stretch_count(const pn_snapshot *snapshot);

typedef struct pn_document_row {
    uint64_t place, id; /* PN_NO_PLACE, and no id, if it is gone */
} pn_document_row;

static inline uint64_t pn_place_address(const pn_snapshot *snapshot, uint64_t place) {
    return (uint64_t)pn_place_fragment(snapshot, place)->id << 32 | (uint32_t)place;
}

static inline pn_document_row pn_documents_row(const pn_documents *documents,
                                               const pn_snapshot *snapshot, uint32_t document) {
    const uint64_t place = documents->places[document];
    if (place == PN_NO_PLACE) return (pn_document_row){.place = place};
    return (pn_document_row){place, documents->row_ids ? documents->row_ids[document]
                                                       : pn_place_address(snapshot, place)};
}

#endif
