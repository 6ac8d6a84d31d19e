/* Every type of index that Pennon builds. */
#include <strings.h>

#include "write/index/scalar/builders.h"
#include "write/index/text/inverted.h"
#include "write/index/vector/ivf.h"

static const pn_index_builder *const BUILDERS[] = {
    &pn_btree_builder,       &pn_bitmap_builder,      &pn_label_list_builder,
    &pn_zonemap_builder,     &pn_ivf_flat_builder,    &pn_ivf_pq_builder,
    &pn_ivf_sq_builder,      &pn_ivf_rq_builder,      &pn_ivf_hnsw_flat_builder,
    &pn_ivf_hnsw_pq_builder, &pn_ivf_hnsw_sq_builder, &pn_inverted_builder,
};

pennon_status pn_index_builder_find(const char *type, const pn_index_builder **out,
                                    pennon_error *error) {
    for (size_t i = 0; i < PN_COUNT(BUILDERS); i++) {
        *out = BUILDERS[i];
        if (strcasecmp(type, BUILDERS[i]->type) == 0) return PENNON_OK;
    }
    static const char *const LANCES[] = {"NGRAM", "BLOOMFILTER", "RTREE", "JSON"};
    for (size_t i = 0; i < PN_COUNT(LANCES); i++) {
        if (strcasecmp(type, LANCES[i]) == 0)
            return pn_unsupported(error, PENNON_REASON_OPTION,
                                  "Pennon builds no %s index; build it with pylance", LANCES[i]);
    }
    pn_text known = {0};
    for (size_t i = 0; i < PN_COUNT(BUILDERS); i++)
        pn_text_format(&known, "%s%s", i ? ", " : "", BUILDERS[i]->type);
    const pennon_status status =
        pn_invalid(error, "Pennon builds no index of the type '%s'; its types are %s", type,
                   pn_text_view(&known));
    pn_text_release(&known);
    return status;
}

const pn_index_builder *pn_index_builder_of(pn_index_kind kind) {
    for (size_t i = 0; i < PN_COUNT(BUILDERS); i++) {
        if (BUILDERS[i]->kind == kind) return BUILDERS[i];
    }
    return NULL;
}
