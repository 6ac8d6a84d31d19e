/* Adding and removing segments of indexes. Since the base, others may have
 *
 *   appended, deleted or moved rows    a segment answers only for live rows of its own fragments
 *   rewritten its column in place      the fragment leaves the new segment
 *   changed other columns or indexes
 *
 * It conflicts with a change to the segments of the same index, with the loss of its column, and
 * with a compaction or a replacement of the files that it has read. */
#include "format/flags.h"
#include "format/index.h"
#include "format/message.h"
#include "storage/location.h"
#include "table/column_path.h"
#include "table/field_audit.h"
#include "table/schema.h"
#include "write/index/commit.h"
#include "write/operation.h"

typedef struct index_change {
    const pn_index_edit *edits;
    size_t count;
    bool follows_rewrite, follows_replacement;
    pn_proto_writer operation; /* the CreateIndex message of the last attempt */
} index_change;

static bool adds(const pn_index_edit *edit) { return edit->added.entry.bytes.size != 0; }

/* Each version is looked at, because a dropped field's id may be given to another. */
static pennon_status follow_schema(const pn_attempt *attempt, const pn_intervening *other,
                                   pennon_error *error) {
    const index_change *self = attempt->change->details;
    pn_field schema;
    PN_TRY(pn_schema_of_file(other->arena, other->manifest->message, &schema, error));
    for (size_t i = 0; i < self->count; i++) {
        pn_column_path path = {0};
        if (adds(&self->edits[i]) && !pn_column_find_id(&schema, self->edits[i].field_id, &path))
            return pn_conflict_with(attempt, other, error);
    }
    return PENNON_OK;
}

/* The rest is judged by the latest version, in apply(). */
static pennon_status rebase(const pn_attempt *attempt, const pn_intervening *other,
                            pennon_error *error) {
    index_change *self = attempt->change->details;
    switch (other->transaction.kind) {
    case PN_TRANSACTION_REWRITE: self->follows_rewrite = true; return PENNON_OK;
    case PN_TRANSACTION_DATA_REPLACEMENT: self->follows_replacement = true; return PENNON_OK;
    case PN_TRANSACTION_APPEND:
    case PN_TRANSACTION_DELETE:
    case PN_TRANSACTION_UPDATE:
    case PN_TRANSACTION_CREATE_INDEX:
    case PN_TRANSACTION_RESERVE_FRAGMENTS:
    case PN_TRANSACTION_UPDATE_CONFIG:
    case PN_TRANSACTION_UPDATE_BASES: return PENNON_OK;
    case PN_TRANSACTION_MERGE:
    case PN_TRANSACTION_PROJECT: return follow_schema(attempt, other, error);
    default: return pn_conflict_with(attempt, other, error);
    }
}

static pennon_status lost_race(const pn_attempt *attempt, const pn_index_edit *edit,
                               const char *deed, pennon_error *error) {
    return pn_conflict(error,
                       "cannot change the index '%s' of %s: another writer has since %s; start "
                       "again from the latest version",
                       edit->name, pn_location_name(attempt->target->branch.directory).text, deed);
}

static bool has_same_segments(pn_bytes before, pn_bytes after, const char *name) {
    pn_cursor olds = pn_cursor_over(before), news = pn_cursor_over(after);
    pn_bytes old, current;
    while (pn_index_section_next(&olds, name, &old)) {
        if (!pn_index_section_next(&news, name, &current) ||
            !pn_bytes_equal(pn_proto_bytes(old, PN_INDEX_ENTRY_UUID),
                            pn_proto_bytes(current, PN_INDEX_ENTRY_UUID)))
            return false;
    }
    return !pn_index_section_next(&news, name, &current);
}

/* Whether the files of `a` that hold some of the column are files of `b` that do. */
static bool shares_files(const pn_fragment *a, const pn_fragment *b, const pn_field *column) {
    for (const pn_data_file *file = a->files; file < a->files + a->file_count; file++) {
        bool is_shared = !pn_file_holds_any_of(file, column);
        for (size_t i = 0; i < b->file_count && !is_shared; i++)
            is_shared = strcmp(file->location, b->files[i].location) == 0 &&
                        pn_file_holds_any_of(&b->files[i], column);
        if (!is_shared) return false;
    }
    return true;
}

/* The fragments that the new segment still answers for, as uint32_t ids. One that has been deleted
 * stays among them, which tells a compaction that the segment has its values. */
static pennon_status list_coverage(const pn_attempt *attempt, const pn_index_edit *edit,
                                   pn_buffer *ids, pennon_error *error) {
    const index_change *self = attempt->change->details;
    const pn_snapshot *base = attempt->target->base;
    const pn_field *column = pn_snapshot_field(base, edit->field_id);
    for (size_t place = 0; place < base->fragment_count; place++) {
        if (edit->covered && !pn_bit(edit->covered, place)) continue;
        const pn_fragment *read = &base->fragments[place];
        const pn_fragment *now = pn_snapshot_fragment(attempt->table, read->id);
        if (now ? shares_files(read, now, column) && shares_files(now, read, column)
                : !self->follows_rewrite) {
            PN_TRY(pn_buffer_append(ids, &read->id, sizeof read->id, error));
        } else if (!now || self->follows_replacement) {
            return lost_race(attempt, edit, "rewritten the rows that it is built from", error);
        }
    }
    return PENNON_OK;
}

static pennon_status add_entry(const pn_attempt *attempt, const pn_index_edit *edit,
                               pn_manifest_draft *draft, pennon_error *error) {
    index_change *self = attempt->change->details;
    pn_buffer ids = {0};
    pn_proto_writer entry = {0};
    pn_put_all_but(&entry, pn_buffer_bytes(&edit->added.entry.bytes),
                   PN_BIT(PN_INDEX_ENTRY_FRAGMENTS));
    pennon_status status = list_coverage(attempt, edit, &ids, error);
    if (status == PENNON_OK)
        status =
            pn_put_index_coverage(&entry, (uint32_t *)ids.data, ids.size / sizeof(uint32_t), error);
    pn_proto_put_bytes(&draft->indexes, PN_INDEX_SECTION_ENTRIES, pn_buffer_bytes(&entry.bytes));
    pn_proto_put_bytes(&self->operation, PN_CREATE_INDEX_ADDED, pn_buffer_bytes(&entry.bytes));
    draft->writer_flags |= edit->added.writer_flags;
    pn_buffer_release(&ids);
    pn_buffer_release(&entry.bytes);
    PN_TRY(status);
    return pn_proto_check(&entry, error);
}

static bool is_removed(const index_change *self, pn_bytes section, pn_bytes entry) {
    for (const pn_index_edit *edit = self->edits; edit < self->edits + self->count; edit++) {
        if (!pn_bytes_equal(pn_proto_bytes(entry, PN_INDEX_ENTRY_NAME), pn_bytes_of(edit->name)))
            continue;
        pn_cursor in = pn_cursor_over(section);
        size_t number = 0;
        for (pn_bytes other;
             pn_index_section_next(&in, edit->name, &other) && other.data != entry.data;)
            number++;
        return !edit->kept || !pn_bit(edit->kept, number);
    }
    return false;
}

static void copy_kept_entries(index_change *self, pn_bytes section, pn_proto_writer *out) {
    pn_cursor in = pn_cursor_over(section);
    pn_bytes wire;
    for (pn_proto_field field; pn_message_next(&in, &field, &wire);) {
        if (field.number == PN_INDEX_SECTION_ENTRIES && is_removed(self, section, field.bytes)) {
            pn_proto_put_bytes(&self->operation, PN_CREATE_INDEX_REMOVED, field.bytes);
        } else {
            pn_proto_put_raw(out, wire);
        }
    }
}

static pennon_status read_section(const pn_manifest *manifest, pn_bytes *out, pennon_error *error) {
    *out = (pn_bytes){0};
    if (!manifest->has_indexes) return PENNON_OK;
    if (pn_manifest_section(manifest->file, manifest->index_section, out) &&
        pn_proto_fields(*out, &(pn_proto_field){0}, 1))
        return PENNON_OK;
    return pn_corrupt(error, "%s: the list of indexes is malformed",
                      pn_location_name(manifest->location).text);
}

static pennon_status apply(const pn_attempt *attempt, pn_manifest_draft *draft,
                           pennon_error *error) {
    index_change *self = attempt->change->details;
    pn_bytes before, section;
    PN_TRY(read_section(attempt->base, &before, error));
    PN_TRY(read_section(attempt->head, &section, error));
    PN_TRY(pn_draft_copy(attempt, attempt->head, draft, error));
    draft->indexes.bytes.size = self->operation.bytes.size = 0;
    copy_kept_entries(self, section, &draft->indexes);
    if (draft->indexes.bytes.size == 0) draft->writer_flags &= ~(uint64_t)PN_FLAG_ADDRESS_INDEXES;
    for (const pn_index_edit *edit = self->edits; edit < self->edits + self->count; edit++) {
        if (!has_same_segments(before, section, edit->name))
            return lost_race(attempt, edit, "changed it", error);
        if (adds(edit)) PN_TRY(add_entry(attempt, edit, draft, error));
    }
    return pn_proto_check(&self->operation, error);
}

static void describe(const pn_attempt *attempt, pn_proto_writer *out) {
    const index_change *self = attempt->change->details;
    pn_proto_put_bytes(out, PN_TRANSACTION_CREATE_INDEX, pn_buffer_bytes(&self->operation.bytes));
}

const pn_operation pn_create_index_operation = {
    .action = "change the indexes of",
    .writer_flags = PN_FLAGS_COPIED,
    .rebase = rebase,
    .describe = describe,
    .apply = apply,
};

pennon_status pn_commit_index_edits(const pn_target *target, pn_change *change,
                                    const pn_index_edit *edits, size_t count, pennon_dataset **out,
                                    pennon_error *error) {
    index_change self = {.edits = edits, .count = count};
    change->details = &self;
    const pennon_status status = pn_commit(target, change, out, error);
    change->details = NULL;
    pn_buffer_release(&self.operation.bytes);
    return status;
}
