/* Comparing a segment of a scalar index with the column that it indexes. */
#ifndef PN_INDEX_SCALAR_AGREEMENT_H
#define PN_INDEX_SCALAR_AGREEMENT_H

#include "index/scalar/scalar_probe.h"

/* Pairs of a key and a live row, summed so that their order does not matter. */
struct pn_tally {
    uint64_t count;
    uint64_t sum;
};

uint64_t pn_key_hash(const pn_array *keys, size_t row);

/* For a kind's `tally`: adds a pair for each of the segment's names for rows that it answers for.
 * `keys` has a hash for each name or, with a `stride` of 0, one for all. */
PN_STATUS pn_tally_add(pn_scalar_probe *probe, const uint64_t *keys, size_t stride,
                       const uint64_t *names, size_t count, pn_tally *tally);

typedef enum pn_agreement {
    PN_AGREES,
    PN_HAS_MORE_ENTRIES, /* which may or may not include all the right ones */
    PN_LACKS_ENTRIES
} pn_agreement;

/* Settles the doubts of probe->segment, through the cache, and sets probe->may_have_old_keys. One
 * that may lack rows is PENNON_UNSUPPORTED. */
PN_STATUS pn_scalar_probe_vet(pn_scalar_probe *probe, const pn_scalar_kind *kind, int32_t field_id);

/* The same without a probe. */
PN_STATUS pn_segment_vet(const pn_snapshot *snapshot, const pn_index_list *list,
                         const pn_index *index, const pn_segment *segment, pn_workspace *work,
                         pennon_error *error);

/* Reads all of the segment, and of its column in the fragments that it covers. */
PN_STATUS pn_segment_compare(const pn_snapshot *snapshot, const pn_index_list *list,
                             const pn_index *index, const pn_segment *segment, pn_workspace *work,
                             pn_agreement *out, pennon_error *error);

#endif
