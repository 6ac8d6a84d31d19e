#include "table/dataset.h"

#include "storage/location.h"
#include "table/contract.h"

/* The versions that the data files have, as a bit for each major and minor below 8. */
static uint64_t find_file_versions(const pn_snapshot *snapshot, bool *has_others) {
    uint64_t versions = 0;
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        for (size_t f = 0; f < fragment->file_count; f++) {
            uint32_t major = fragment->files[f].major, minor = fragment->files[f].minor;
            if (major == 0 && minor <= 3) { /* older spellings of 0.1 and of 2.0 */
                versions |= (uint64_t)1 << (minor == 3 ? 2 * 8 : 1);
            } else if (major < 8 && minor < 8) {
                versions |= (uint64_t)1 << (major * 8 + minor);
            } else {
                *has_others = true;
            }
        }
    }
    return versions;
}

static pennon_status name_file_formats(pennon_dataset *dataset, pennon_error *error) {
    bool has_others = false;
    pn_text text = {0};
    for (uint64_t left = find_file_versions(dataset->snapshot, &has_others); left;
         left &= left - 1) {
        int bit = __builtin_ctzll(left);
        pn_text_format(&text, "%s%d.%d", text.size ? ", " : "", bit / 8, bit % 8);
    }
    if (has_others) pn_text_add(&text, text.size ? ", unknown" : "unknown");
    if (!text.failed) dataset->file_formats = pn_arena_strdup(&dataset->arena, pn_text_view(&text));
    pn_text_release(&text);
    return dataset->file_formats ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status describe(pennon_dataset *dataset, pennon_error *error) {
    const pn_snapshot *snapshot = dataset->snapshot;
    dataset->storage_options = pn_store_options(snapshot->store, &dataset->storage_option_count);
    dataset->public_uri =
        pn_uri_is_public(snapshot->uri)
            ? snapshot->uri
            : pn_arena_strdup(&dataset->arena, pn_location_name(snapshot->uri).text);
    return dataset->public_uri ? name_file_formats(dataset, error) : pn_out_of_memory(error);
}

static pennon_status inherit_schema(pennon_dataset *dataset, pennon_dataset *like,
                                    pennon_error *error) {
    dataset->declared = like->declared;
    dataset->declarer = like->declarer ? like->declarer : like;
    pn_refs_add(&dataset->declarer->refs);
    return pn_contract_check(dataset->snapshot, &dataset->snapshot->schema, like->declared, error);
}

pennon_status pn_dataset_create(pn_snapshot *snapshot, pennon_dataset *like, pennon_dataset **out,
                                pennon_error *error) {
    pennon_dataset *dataset = *out = pn_calloc(1, sizeof *dataset);
    if (!dataset) return pn_out_of_memory(error);
    dataset->refs = 1;
    dataset->snapshot = pn_snapshot_retain(snapshot);
    pennon_status status = describe(dataset, error);
    if (status == PENNON_OK && like && like->declared)
        status = inherit_schema(dataset, like, error);
    if (status == PENNON_OK) return PENNON_OK;
    pennon_dataset_close(dataset);
    *out = NULL;
    return status;
}

void pennon_dataset_close(pennon_dataset *dataset) {
    if (!dataset || !pn_refs_drop(&dataset->refs)) return;
    pn_snapshot_release(dataset->snapshot);
    pennon_dataset_close(dataset->declarer);
    pn_arena_release(&dataset->arena);
    pn_free(dataset);
}
