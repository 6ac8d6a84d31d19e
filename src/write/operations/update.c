/* Deleting rows, and moving them. Whether another commit has touched the same rows is seen from the
 * fragments that it left, which holds whatever it says of itself. */
#include "write/operations/update.h"

#include "base/wire/roaring.h"
#include "format/flags.h"
#include "format/message.h"
#include "format/sequence.h"
#include "runtime/parallel.h"
#include "storage/location.h"
#include "storage/write.h"
#include "table/deletions.h"
#include "table/schema_message.h"
#include "write/operation.h"

static pennon_status rebase(const pn_attempt *attempt, const pn_intervening *other,
                            pennon_error *error) {
    const pn_operation *operation = attempt->change->operation;
    bool follows = false;
    switch (other->transaction.kind) {
    case PN_TRANSACTION_DELETE:
    case PN_TRANSACTION_CREATE_INDEX:
    case PN_TRANSACTION_REWRITE:
    case PN_TRANSACTION_RESERVE_FRAGMENTS:
    case PN_TRANSACTION_UPDATE_CONFIG:
    case PN_TRANSACTION_UPDATE_BASES: follows = true; break;
    case PN_TRANSACTION_PROJECT: follows = !other->transaction.may_invalidate_rows; break;
    case PN_TRANSACTION_APPEND:
    case PN_TRANSACTION_UPDATE:
    case PN_TRANSACTION_DATA_REPLACEMENT: follows = operation != &pn_upsert_operation; break;
    default: break;
    }
    return follows ? PENNON_OK : pn_conflict_with(attempt, other, error);
}

static pennon_status refuse_overlap(const pn_attempt *attempt, pennon_error *error) {
    return pn_conflict(error,
                       "cannot %s %s: another writer has since changed or moved the same rows; "
                       "start again from the latest version",
                       attempt->change->operation->action,
                       pn_location_name(attempt->target->branch.directory).text);
}

/* A fragment that is to get a new deletion file. */
typedef struct deletion_file {
    const pn_attempt *attempt;
    const pn_fragment *fragment; /* of the head */
    pn_lost_rows *lost;
} deletion_file;

/* Sets `bits` to the rows that are deleted in the head or by us. */
static pennon_status join_deletions(const deletion_file *file, pn_buffer *bits,
                                    pennon_error *error) {
    const uint64_t rows = file->fragment->rows;
    pn_deletions *before;
    PN_TRY(pn_buffer_append(bits, file->lost->bits, pn_bitmap_size(rows), error));
    PN_TRY(pn_deletions_load(file->attempt->table, file->fragment, NULL, &before, error));
    if (before) {
        pn_bitmap_invert(bits->data, rows);
        pn_bitmap_and(bits->data, before->live, rows);
        pn_bitmap_invert(bits->data, rows);
    }
    pn_deletions_release(before);
    const bool is_disjoint = pn_bitmap_count(bits->data, 0, rows) == file->lost->file_rows;
    return is_disjoint ? PENNON_OK : refuse_overlap(file->attempt, error);
}

/* A fragment that has no row left needs no file, only the check. */
static pennon_status write_deletion_file(void *files, size_t item, pennon_error *error) {
    const deletion_file *file = (const deletion_file *)files + item;
    pn_store *store = file->attempt->target->branch.store;
    pn_buffer bits = {0}, stored = {0};
    pennon_status status = join_deletions(file, &bits, error);
    if (status == PENNON_OK && file->lost->location) {
        status = pn_roaring_write(bits.data, file->fragment->rows, &stored, error);
        if (status == PENNON_OK)
            status = pn_store_put(store, file->lost->location, pn_buffer_bytes(&stored), error);
    }
    pn_buffer_release(&bits);
    pn_buffer_release(&stored);
    return status;
}

static pennon_status name_deletion_file(const deletion_file *file, pennon_error *error) {
    const pn_attempt *attempt = file->attempt;
    pn_row_changes *changes = attempt->change->details;
    pn_lost_rows *lost = file->lost;
    uint8_t random[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(random, error));
    lost->file_id = pn_load(random, sizeof lost->file_id);
    lost->file_rows = file->fragment->deleted_rows + lost->count;
    if (lost->location) pn_discard_files(attempt->target->branch.store, &lost->location, 1);
    lost->location = NULL;
    if (lost->file_rows >= file->fragment->rows) return PENNON_OK;
    lost->location =
        pn_arena_format(&changes->arena, "%s/_deletions/%" PRIu32 "-%" PRIu64 "-%" PRIu64 ".bin",
                        attempt->target->branch.directory, file->fragment->id,
                        attempt->base->version, lost->file_id);
    return lost->location ? PENNON_OK : pn_out_of_memory(error);
}

/* Deletions only grow, so a file of an earlier attempt serves while their count is the same. */
static pennon_status list_deletion_files(const pn_attempt *attempt, pn_buffer *files,
                                         pennon_error *error) {
    const pn_row_changes *changes = attempt->change->details;
    const pn_snapshot *base = attempt->target->base;
    for (size_t i = 0; i < base->fragment_count; i++) {
        pn_lost_rows *lost = &changes->lost[i];
        if (lost->count == 0) continue;
        const pn_fragment *now = pn_snapshot_fragment(attempt->table, base->fragments[i].id);
        if (!now || !pn_fragment_keeps_values(&base->fragments[i], now))
            return refuse_overlap(attempt, error);
        if (lost->file_rows == now->deleted_rows + lost->count) continue;
        const deletion_file file = {attempt, now, lost};
        PN_TRY(pn_buffer_append(files, &file, sizeof file, error));
    }
    return PENNON_OK;
}

static pennon_status name_deletion_files(const pn_attempt *attempt, pennon_error *error) {
    pn_buffer *list = &((pn_row_changes *)attempt->change->details)->unwritten;
    list->size = 0;
    PN_TRY(list_deletion_files(attempt, list, error));
    for (size_t i = 0; i < list->size / sizeof(deletion_file); i++)
        PN_TRY(name_deletion_file((const deletion_file *)list->data + i, error));
    return PENNON_OK;
}

static pennon_status write_deletion_files(const pn_attempt *attempt, pennon_error *error) {
    const pn_buffer *list = &((pn_row_changes *)attempt->change->details)->unwritten;
    return pn_parallel_for(attempt->target->branch.context->waiting_pool,
                           list->size / sizeof(deletion_file), write_deletion_file, list->data,
                           error);
}

static void put_with_deletions(pn_proto_writer *out, uint32_t number, pn_bytes fragment,
                               const pn_lost_rows *lost, uint64_t read_version) {
    const size_t begun = pn_proto_begin(out, number);
    pn_put_all_but(out, fragment, PN_BIT(PN_FRAGMENT_DELETIONS));
    const size_t file = pn_proto_begin(out, PN_FRAGMENT_DELETIONS);
    pn_proto_put_uint(out, PN_DELETIONS_KIND, PN_DELETIONS_ROARING);
    pn_proto_put_uint(out, PN_DELETIONS_READ_VERSION, read_version);
    pn_proto_put_uint(out, PN_DELETIONS_ID, lost->file_id);
    pn_proto_put_uint(out, PN_DELETIONS_ROWS, lost->file_rows);
    pn_proto_end(out, file);
    pn_proto_end(out, begun);
}

/* Puts one of the head's fragments as the change leaves it, and tells whether it has deletions. */
static bool put_old_fragment(const pn_attempt *attempt, const pn_fragment *fragment,
                             pn_bytes message, pn_proto_writer *out) {
    pn_row_changes *changes = attempt->change->details;
    const pn_snapshot *base = attempt->target->base;
    const pn_fragment *read = pn_snapshot_fragment(base, fragment->id);
    const pn_lost_rows *lost = read ? &changes->lost[read - base->fragments] : NULL;
    if (!lost || lost->count == 0) {
        pn_proto_put_bytes(out, PN_MANIFEST_FRAGMENTS, message);
        return pn_proto_count(message, PN_FRAGMENT_DELETIONS) != 0;
    }
    const bool is_delete = attempt->change->operation == &pn_delete_operation;
    if (!lost->location) {
        pn_proto_put_uint(&changes->touched, is_delete ? PN_DELETE_REMOVED : PN_UPDATE_REMOVED,
                          fragment->id);
        return false;
    }
    put_with_deletions(out, PN_MANIFEST_FRAGMENTS, message, lost, base->version);
    put_with_deletions(&changes->touched, is_delete ? PN_DELETE_UPDATED : PN_UPDATE_UPDATED,
                       message, lost, base->version);
    return true;
}

static void put_old_fragments(const pn_attempt *attempt, pn_manifest_draft *draft) {
    const pn_fragment *fragment = attempt->table->fragments;
    bool has_deletions = false;
    pn_cursor in = pn_cursor_over(attempt->head->message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_MANIFEST_FRAGMENTS)
            has_deletions |= put_old_fragment(attempt, fragment++, field.bytes, &draft->added);
    }
    const uint64_t flag = PN_FLAG_DELETION_FILES;
    draft->left_out = PN_BIT(PN_MANIFEST_FRAGMENTS);
    draft->reader_flags = (draft->reader_flags & ~flag) | (has_deletions ? flag : 0);
    draft->writer_flags = (draft->writer_flags & ~flag) | (has_deletions ? flag : 0);
}

/* Moved rows keep their ids and the versions that created them. The others take theirs now. */
static void put_lineage(pn_manifest_draft *draft, uint64_t rows, const pn_moved_rows *moved,
                        uint64_t version) {
    pn_proto_writer *out = &draft->added;
    const uint64_t new_rows = rows - moved->count;
    size_t begun = pn_proto_begin(out, PN_FRAGMENT_ROW_IDS);
    pn_proto_put_raw(out, pn_buffer_bytes(&moved->ids.bytes));
    pn_put_row_id_range(out, draft->next_row_id, new_rows);
    pn_proto_end(out, begun);
    draft->next_row_id += new_rows;

    begun = pn_proto_begin(out, PN_FRAGMENT_UPDATED_AT);
    pn_put_version_run(out, version, rows);
    pn_proto_end(out, begun);

    begun = pn_proto_begin(out, PN_FRAGMENT_CREATED_AT);
    pn_proto_put_raw(out, pn_buffer_bytes(&moved->created_at.bytes));
    pn_put_version_run(out, version, new_rows);
    pn_proto_end(out, begun);
}

static pennon_status put_new_fragments(const pn_attempt *attempt, pn_manifest_draft *draft,
                                       pennon_error *error) {
    const pn_change *change = attempt->change;
    const pn_row_changes *changes = change->details;
    pn_proto_writer *out = &draft->added;
    for (size_t i = 0; i < change->fragment_count; i++) {
        const pn_new_fragment *fragment = &change->fragments[i];
        PN_TRY(pn_draft_check_ids(draft, error));
        const size_t begun = pn_proto_begin(out, PN_MANIFEST_FRAGMENTS);
        pn_proto_put_nonzero(out, PN_FRAGMENT_ID, draft->next_fragment_id++);
        pn_put_data_file(out, fragment->files, change->minor);
        pn_proto_put_uint(out, PN_FRAGMENT_PHYSICAL_ROWS, fragment->rows);
        if (attempt->table->has_stable_row_ids)
            put_lineage(draft, fragment->rows,
                        i < changes->move_count ? &changes->moves[i] : &(pn_moved_rows){0},
                        attempt->head->version + 1);
        pn_proto_end(out, begun);
    }
    return PENNON_OK;
}

static bool is_key(const pn_row_changes *changes, int32_t id) {
    for (size_t i = 0; i < changes->key_count; i++) {
        if (changes->keys[i].id == id) return true;
    }
    return false;
}

static bool matches_primary_key(const pn_row_changes *changes, pn_bytes manifest) {
    size_t count = 0;
    pn_cursor in = pn_cursor_over(manifest);
    for (pn_proto_field field, at[PN_FIELD_IS_PRIMARY_KEY + 1]; pn_proto_next(&in, &field);) {
        if (field.number != PN_MANIFEST_FIELDS || !pn_proto_fields(field.bytes, at, PN_COUNT(at)) ||
            !at[PN_FIELD_IS_PRIMARY_KEY].value)
            continue;
        if (!is_key(changes, (int32_t)at[PN_FIELD_ID].value)) return false;
        count++;
    }
    return count == changes->key_count;
}

static pennon_status apply(const pn_attempt *attempt, pn_manifest_draft *draft,
                           pennon_error *error) {
    pn_row_changes *changes = attempt->change->details;
    PN_TRY(name_deletion_files(attempt, error));
    PN_TRY(pn_draft_copy(attempt, attempt->head, draft, error));
    changes->touched.bytes.size = 0;
    put_old_fragments(attempt, draft);
    PN_TRY(pn_proto_check(&changes->touched, error));
    PN_TRY(put_new_fragments(attempt, draft, error));
    changes->is_merge = changes->key_count && !matches_primary_key(changes, attempt->base->message);
    if (!changes->is_merge) return PENNON_OK;
    changes->touched.bytes.size = 0;
    PN_TRY(pn_proto_check(&draft->added, error));
    pn_put_renumbered(&changes->touched, pn_buffer_bytes(&draft->added.bytes),
                      PN_MANIFEST_FRAGMENTS, PN_MERGE_FRAGMENTS);
    return pn_proto_check(&changes->touched, error);
}

/* The filter is left out: no writer needs it, and it often holds the very values that are to go. */
static void describe_delete(const pn_attempt *attempt, pn_proto_writer *out) {
    const pn_row_changes *changes = attempt->change->details;
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_DELETE);
    pn_proto_put_raw(out, pn_buffer_bytes(&changes->touched.bytes));
    pn_proto_end(out, begun);
}

/* Every field counts as assigned, so that nobody takes an index to cover the moved rows. Since it
 * lists no inserted keys, a writer that lists its own has to run again after it. */
static void describe_update(const pn_attempt *attempt, pn_proto_writer *out) {
    const pn_row_changes *changes = attempt->change->details;
    const pn_snapshot *base = attempt->target->base;
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_UPDATE);
    pn_proto_put_raw(out, pn_buffer_bytes(&changes->touched.bytes));
    pn_put_new_fragments(out, PN_UPDATE_NEW, attempt->change);
    const size_t fields = pn_proto_begin(out, PN_UPDATE_ASSIGNED_FIELDS);
    for (size_t i = 0; i < base->field_count; i++)
        pn_proto_put_varint(out, (uint64_t)base->fields_by_id[i]->id);
    pn_proto_end(out, fields);
    pn_proto_end(out, begun);
}

/* Unless it matches on the primary key, Lance's upsert follows any update of other rows, and so
 * would insert our new keys again. A merge, which states all fragments and the schema, is the only
 * operation after which it runs again while an append still follows. */
static void describe_upsert(const pn_attempt *attempt, pn_proto_writer *out) {
    const pn_row_changes *changes = attempt->change->details;
    if (!changes->is_merge) {
        describe_update(attempt, out);
        return;
    }
    size_t begun = pn_proto_begin(out, PN_TRANSACTION_PROPERTIES);
    pn_proto_put_text(out, PN_MAP_KEY, PN_UPSERT_PROPERTY);
    pn_proto_put_text(out, PN_MAP_VALUE, "true");
    pn_proto_end(out, begun);

    const pn_bytes head = attempt->head->message;
    begun = pn_proto_begin(out, PN_TRANSACTION_MERGE);
    pn_proto_put_raw(out, pn_buffer_bytes(&changes->touched.bytes));
    pn_put_renumbered(out, head, PN_MANIFEST_FIELDS, PN_MERGE_FIELDS);
    pn_put_renumbered(out, head, PN_MANIFEST_SCHEMA_METADATA, PN_MERGE_SCHEMA_METADATA);
    pn_proto_put_uint(out, PN_MERGE_PRESERVES_NULLABILITY, true);
    pn_proto_end(out, begun);
}

void pn_row_changes_end(pn_row_changes *changes, const pn_target *target, bool may_be_committed) {
    const size_t fragments = changes->lost && !may_be_committed ? target->base->fragment_count : 0;
    const char **locations = PN_NEW(&changes->arena, const char *, fragments);
    size_t count = 0;
    for (size_t i = 0; locations && i < fragments; i++) {
        if (changes->lost[i].location) locations[count++] = changes->lost[i].location;
    }
    pn_discard_files(target->branch.store, locations, count);
    pn_buffer_release(&changes->unwritten);
    pn_buffer_release(&changes->touched.bytes);
    pn_arena_release(&changes->arena);
}

const pn_operation pn_delete_operation = {
    .action = "delete from",
    .writer_flags = PN_FLAGS_COPIED,
    .rebase = rebase,
    .describe = describe_delete,
    .apply = apply,
    .write_files = write_deletion_files,
};

const pn_operation pn_update_operation = {
    .action = "update",
    .writer_flags = PN_FLAGS_COPIED,
    .prepare = pn_prepare_for_new_files,
    .rebase = rebase,
    .describe = describe_update,
    .apply = apply,
    .write_files = write_deletion_files,
};

const pn_operation pn_upsert_operation = {
    .action = "upsert into",
    .writer_flags = PN_FLAGS_COPIED,
    .prepare = pn_prepare_for_new_files,
    .rebase = rebase,
    .describe = describe_upsert,
    .apply = apply,
    .write_files = write_deletion_files,
};
