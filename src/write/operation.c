#include "write/operation.h"

#include "format/flags.h"
#include "runtime/cancel_scope.h"
#include "storage/location.h"
#include "storage/write.h"
#include "write/field_ids.h"

pennon_status pn_conflict_with(const pn_attempt *attempt, const pn_intervening *other,
                               pennon_error *error) {
    const uint64_t version = other->manifest->version;
    const char *name = pn_transaction_name(other->transaction.kind, version);
    return pn_conflict(
        error,
        "cannot %s %s: another writer has since committed version %" PRIu64
        " (%s), which conflicts with this change; start again from the latest version",
        attempt->change->operation->action,
        pn_location_name(attempt->target->branch.directory).text, version,
        name ? name : "an unknown operation");
}

/* Ids that any version has used are never given out again. */
static void raise_counters(const pn_attempt *attempt, pn_manifest_draft *draft) {
    const pn_manifest *head = attempt->head;
    draft->next_fragment_id = pn_max(draft->next_fragment_id, head->next_fragment_id);
    draft->next_row_id = pn_max(draft->next_row_id, head->next_row_id);
    const pn_snapshot *tables[] = {attempt->table, attempt->target->base};
    for (size_t t = 0; t < PN_COUNT(tables) && tables[t]; t++) {
        for (size_t i = 0; i < tables[t]->fragment_count; i++)
            draft->next_fragment_id =
                pn_max(draft->next_fragment_id, (uint64_t)tables[t]->fragments[i].id + 1);
    }
    pn_field_mark_join(&draft->field_mark, pn_field_mark_after(attempt->table, head));
    if (head->has_max_field_id &&
        (!draft->has_max_field_id || draft->max_field_id < head->max_field_id)) {
        draft->has_max_field_id = true;
        draft->max_field_id = head->max_field_id;
    }
}

pennon_status pn_draft_copy(const pn_attempt *attempt, const pn_manifest *source,
                            pn_manifest_draft *draft, pennon_error *error) {
    *draft = pn_manifest_draft_of(source);
    raise_counters(attempt, draft);
    draft->reader_flags |= attempt->head->reader_flags & PN_FLAGS_STICKY;
    draft->writer_flags |= attempt->head->writer_flags & PN_FLAGS_STICKY;
    if (!source->has_indexes) return PENNON_OK;
    pn_bytes indexes;
    if (!pn_manifest_section(source->file, source->index_section, &indexes))
        return pn_corrupt(error, "%s: the indexes lie outside the manifest",
                          pn_location_name(source->location).text);
    pn_proto_put_raw(&draft->indexes, indexes);
    return PENNON_OK;
}

pennon_status pn_draft_check_ids(const pn_manifest_draft *draft, pennon_error *error) {
    if (draft->next_fragment_id < UINT32_MAX && draft->next_row_id <= INT64_MAX) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_LIMIT,
                          "the table has used up its ids; copy it to a new one");
}

pennon_status pn_draft_add_fragments(const pn_attempt *attempt, pn_manifest_draft *draft,
                                     pennon_error *error) {
    const pn_change *change = attempt->change;
    const bool has_row_ids = draft->reader_flags & PN_FLAG_STABLE_ROW_IDS;
    const uint64_t version = attempt->head ? attempt->head->version + 1 : 1;
    for (size_t i = 0; i < change->fragment_count; i++) {
        const pn_new_fragment *fragment = &change->fragments[i];
        PN_TRY(pn_draft_check_ids(draft, error));
        const pn_fragment_place place = {(uint32_t)draft->next_fragment_id++, draft->next_row_id,
                                         has_row_ids ? version : 0};
        if (has_row_ids) draft->next_row_id += fragment->rows;
        pn_put_new_fragment(&draft->added, PN_MANIFEST_FRAGMENTS, fragment, change->minor, place);
    }
    return PENNON_OK;
}

void pn_put_new_fragments(pn_proto_writer *out, uint32_t number, const pn_change *change) {
    for (size_t i = 0; i < change->fragment_count; i++)
        pn_put_new_fragment(out, number, &change->fragments[i], change->minor,
                            (pn_fragment_place){0});
}

pennon_status pn_prepare_for_new_files(const pn_target *target, const pn_manifest *base,
                                       pn_change *change, pennon_error *error) {
    return pn_append_operation.prepare(target, base, change, error);
}

bool pn_fragment_keeps_values(const pn_fragment *before, const pn_fragment *now) {
    const pn_data_file *match = before->files, *end = before->files + before->file_count;
    for (size_t i = 0; i < now->file_count; i++, match++) {
        while (match < end && strcmp(match->location, now->files[i].location) != 0) match++;
        if (match == end) return false;
    }
    return before->rows == now->rows;
}

void pn_discard_files(pn_store *store, const char *const *locations, size_t count) {
    pennon_error ignored;
    pn_cleanup_scope scope;
    pn_cleanup_scope_begin(&scope);
    if (count) (void)!pn_store_delete(store, locations, count, &ignored);
    pn_cleanup_scope_end(&scope);
}

uint32_t pn_writable_minor(const pn_manifest *manifest) {
    if (pn_bytes_equal(manifest->data_format, pn_bytes_of("2.1"))) return 1;
    return pn_bytes_equal(manifest->data_format, pn_bytes_of("2.2")) ? 2 : 0;
}
