#include "write/operations/columns.h"

#include <stdlib.h>

#include "base/sort.h"
#include "format/flags.h"
#include "format/index.h"
#include "format/message.h"
#include "format/sequence.h"
#include "storage/location.h"
#include "table/schema_message.h"
#include "table/schema_write.h"
#include "write/field_ids.h"
#include "write/operation.h"

/* Our schema would undo a change of its metadata. */
static pennon_status follow_configuration(const pn_attempt *attempt, const pn_intervening *other,
                                          pennon_error *error) {
    pn_bytes before, after;
    PN_TRY(pn_schema_extract(other->arena, attempt->base->message, &before, error));
    PN_TRY(pn_schema_extract(other->arena, other->manifest->message, &after, error));
    return pn_bytes_equal(before, after) ? PENNON_OK : pn_conflict_with(attempt, other, error);
}

static pennon_status rebase(const pn_attempt *attempt, const pn_intervening *other,
                            pennon_error *error) {
    const pn_added_columns *added = attempt->change->details;
    switch (other->transaction.kind) {
    case PN_TRANSACTION_CREATE_INDEX:
    case PN_TRANSACTION_RESERVE_FRAGMENTS:
    case PN_TRANSACTION_UPDATE_BASES: return PENNON_OK;
    case PN_TRANSACTION_UPDATE_CONFIG: return follow_configuration(attempt, other, error);
    case PN_TRANSACTION_APPEND:
    case PN_TRANSACTION_DELETE:
    case PN_TRANSACTION_REWRITE:
    case PN_TRANSACTION_UPDATE:
    case PN_TRANSACTION_DATA_REPLACEMENT:
        if (!added || !added->files) return PENNON_OK;
        break;
    default: break;
    }
    return pn_conflict_with(attempt, other, error);
}

static void put_schema(pn_proto_writer *out, pn_bytes schema, uint32_t fields, uint32_t metadata) {
    pn_put_renumbered(out, schema, PN_SCHEMA_FIELDS, fields);
    pn_put_renumbered(out, schema, PN_SCHEMA_METADATA, metadata);
}

/* A copy of the head with the new schema, and without fragments. */
static pennon_status begin_draft(const pn_attempt *attempt, pn_manifest_draft *draft,
                                 pennon_error *error) {
    PN_TRY(pn_draft_copy(attempt, attempt->head, draft, error));
    draft->field_mark.is_metadata = true;
    draft->left_out = PN_BIT(PN_MANIFEST_FIELDS) | PN_BIT(PN_MANIFEST_SCHEMA_METADATA) |
                      PN_BIT(PN_MANIFEST_FRAGMENTS);
    put_schema(&draft->added, attempt->change->schema, PN_MANIFEST_FIELDS,
               PN_MANIFEST_SCHEMA_METADATA);
    return PENNON_OK;
}

/* The ids of a schema message, as ascending uint32_t. */
static pennon_status list_ids(pn_bytes schema, pn_buffer *ids, pennon_error *error) {
    PN_TRY(pn_buffer_reserve(ids, 0, error));
    pn_cursor in = pn_cursor_over(schema);
    for (pn_proto_field field, at[PN_FIELD_ID + 1]; pn_proto_next(&in, &field);) {
        if (field.number != PN_SCHEMA_FIELDS || !pn_proto_fields(field.bytes, at, PN_COUNT(at)))
            continue;
        PN_TRY(pn_buffer_append(ids, &at[PN_FIELD_ID].value, sizeof(uint32_t), error));
    }
    qsort(ids->data, ids->size / sizeof(uint32_t), sizeof(uint32_t), pn_compare_u32);
    return PENNON_OK;
}

static bool is_among(const pn_buffer *ids, uint32_t id) {
    return bsearch(&id, ids->data, ids->size / sizeof id, sizeof id, pn_compare_u32) != NULL;
}

static bool holds_any(const pn_data_file *file, const pn_buffer *ids) {
    for (size_t i = 0; i < file->field_count; i++) {
        if (is_among(ids, (uint32_t)file->field_ids[i])) return true;
    }
    return false;
}

static bool is_on_listed_fields(pn_bytes entry, const pn_buffer *ids) {
    pn_cursor in = pn_cursor_over(entry);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number != PN_INDEX_ENTRY_FIELDS) continue;
        for (pn_cursor values = pn_cursor_over(field.varints); values.left && !values.overrun;) {
            if (!is_among(ids, (uint32_t)pn_cursor_varint(&values))) return false;
        }
    }
    return true;
}

static void keep_indexes(pn_manifest_draft *draft, const pn_buffer *ids) {
    pn_proto_writer kept = {.is_out_of_memory = draft->indexes.is_out_of_memory};
    pn_bytes wire;
    pn_cursor in = pn_cursor_over(pn_buffer_bytes(&draft->indexes.bytes));
    for (pn_proto_field field; pn_message_next(&in, &field, &wire);) {
        if (field.number != PN_INDEX_SECTION_ENTRIES || is_on_listed_fields(field.bytes, ids))
            pn_proto_put_raw(&kept, wire);
    }
    pn_buffer_release(&draft->indexes.bytes);
    draft->indexes = kept;
    if (kept.bytes.size == 0) draft->writer_flags &= ~(uint64_t)PN_FLAG_ADDRESS_INDEXES;
}

static bool replaces(const pn_attempt *attempt) {
    return attempt->change->operation == &pn_replace_operation;
}

/* Each row of a fragment that gains a file counts as updated. Files without one of `ids` go. */
static void put_with_file(const pn_attempt *attempt, const pn_fragment *fragment, pn_bytes message,
                          const pn_buffer *ids, const pn_new_file *file, pn_proto_writer *out) {
    const pn_data_file *old = fragment->files;
    pn_bytes wire;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_message_next(&in, &field, &wire);) {
        if (field.number == PN_FRAGMENT_FILES && replaces(attempt) && !holds_any(old++, ids))
            continue;
        if (field.number != PN_FRAGMENT_UPDATED_AT) pn_proto_put_raw(out, wire);
    }
    pn_put_data_file(out, file, attempt->change->minor);
    if (!attempt->table->has_stable_row_ids) return;
    const size_t begun = pn_proto_begin(out, PN_FRAGMENT_UPDATED_AT);
    pn_put_version_run(out, attempt->head->version + 1, fragment->rows);
    pn_proto_end(out, begun);
}

/* With files, the head has the base's fragments. */
static void put_merged_fragments(const pn_attempt *attempt, uint32_t number, pn_proto_writer *out) {
    const pn_added_columns *added = attempt->change->details;
    pn_buffer ids = {0};
    out->is_out_of_memory |= list_ids(attempt->change->schema, &ids, NULL) != PENNON_OK;
    size_t i = 0;
    pn_cursor in = pn_cursor_over(attempt->head->message);
    for (pn_proto_field field; !out->is_out_of_memory && pn_proto_next(&in, &field);) {
        if (field.number != PN_MANIFEST_FRAGMENTS) continue;
        const size_t begun = pn_proto_begin(out, number);
        if (added->files && added->files[i]) {
            put_with_file(attempt, &attempt->table->fragments[i], field.bytes, &ids,
                          added->files[i], out);
        } else {
            pn_proto_put_raw(out, field.bytes);
        }
        pn_proto_end(out, begun);
        i++;
    }
    pn_buffer_release(&ids);
}

/* The new ids are above all earlier ones, and the commits that this follows have added none. */
static pennon_status follow_new_ids(const pn_attempt *attempt, pn_manifest_draft *draft,
                                    pennon_error *error) {
    pn_buffer ids = {0};
    const pennon_status status = list_ids(attempt->change->schema, &ids, error);
    if (status == PENNON_OK) {
        draft->max_field_id = (int32_t)pn_load(pn_buffer_end(&ids) - 4, sizeof(uint32_t));
        draft->field_mark.next_id = (int64_t)draft->max_field_id + 1;
        draft->field_mark.through = attempt->head->version;
        if (replaces(attempt)) keep_indexes(draft, &ids);
    }
    pn_buffer_release(&ids);
    return status;
}

/* Rows that were written before a column was dropped can bring its id back. */
static pennon_status apply_merge(const pn_attempt *attempt, pn_manifest_draft *draft,
                                 pennon_error *error) {
    const pn_added_columns *added = attempt->change->details;
    if (pn_highest_field_id(attempt->table) >= added->first_id)
        return pn_conflict(error, "another writer has since used the ids of the new columns");
    PN_TRY(begin_draft(attempt, draft, error));
    put_merged_fragments(attempt, PN_MANIFEST_FRAGMENTS, &draft->added);
    return follow_new_ids(attempt, draft, error);
}

static void describe_merge(const pn_attempt *attempt, pn_proto_writer *out) {
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_MERGE);
    put_merged_fragments(attempt, PN_MERGE_FRAGMENTS, out);
    put_schema(out, attempt->change->schema, PN_MERGE_FIELDS, PN_MERGE_SCHEMA_METADATA);
    /* Without this, Lance does not commit rows that were written for the former schema. */
    if (!replaces(attempt)) pn_proto_put_uint(out, PN_MERGE_PRESERVES_NULLABILITY, true);
    pn_proto_end(out, begun);
}

/* Without the files that hold no field any more. */
static pennon_status put_projected_fragment(const pn_fragment *fragment, pn_bytes message,
                                            const pn_buffer *ids, pn_proto_writer *out,
                                            pennon_error *error) {
    const size_t begun = pn_proto_begin(out, PN_MANIFEST_FRAGMENTS);
    size_t seen = 0, kept = 0;
    pn_bytes wire;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_message_next(&in, &field, &wire);) {
        const bool is_file = field.number == PN_FRAGMENT_FILES;
        if (is_file && !holds_any(&fragment->files[seen++], ids)) continue;
        kept += is_file;
        pn_proto_put_raw(out, wire);
    }
    pn_proto_end(out, begun);
    if (kept || !seen) return PENNON_OK;
    return pn_invalid(error,
                      "some rows would be left without a stored column, since the others were "
                      "added as nulls; keep a column, or compact the table first");
}

static pennon_status apply_projection(const pn_attempt *attempt, pn_manifest_draft *draft,
                                      pennon_error *error) {
    PN_TRY(begin_draft(attempt, draft, error));
    pn_buffer ids = {0};
    pennon_status status = list_ids(attempt->change->schema, &ids, error);
    const pn_fragment *fragment = attempt->table->fragments;
    pn_cursor in = pn_cursor_over(attempt->head->message);
    for (pn_proto_field field; status == PENNON_OK && pn_proto_next(&in, &field);) {
        if (field.number == PN_MANIFEST_FRAGMENTS)
            status = put_projected_fragment(fragment++, field.bytes, &ids, &draft->added, error);
    }
    if (status == PENNON_OK) keep_indexes(draft, &ids);
    pn_buffer_release(&ids);
    return status;
}

static void describe_projection(const pn_attempt *attempt, pn_proto_writer *out) {
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_PROJECT);
    pn_put_renumbered(out, attempt->change->schema, PN_SCHEMA_FIELDS, PN_PROJECT_FIELDS);
    pn_proto_put_uint(out, PN_PROJECT_PRESERVES_NULLABILITY, true);
    pn_proto_end(out, begun);
}

const pn_operation pn_merge_operation = {
    .action = "add columns to",
    .writer_flags = PN_FLAGS_COPIED,
    .prepare = pn_prepare_for_new_files,
    .rebase = rebase,
    .describe = describe_merge,
    .apply = apply_merge,
};

/* Not those that name columns in places that we only copy. */
#define FLAGS_THAT_ALLOW_DROPS (PN_FLAGS_COPIED & ~(PN_FLAG_COVERING_INDEXES | PN_FLAG_CLUSTERING))

const pn_operation pn_replace_operation = {
    .action = "replace columns of",
    .writer_flags = FLAGS_THAT_ALLOW_DROPS,
    .prepare = pn_prepare_for_new_files,
    .rebase = rebase,
    .describe = describe_merge,
    .apply = apply_merge,
};

const pn_operation pn_project_operation = {
    .action = "drop or alter columns of",
    .writer_flags = FLAGS_THAT_ALLOW_DROPS,
    .rebase = rebase,
    .describe = describe_projection,
    .apply = apply_projection,
};
