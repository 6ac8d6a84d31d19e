#include "write/operations/rewrite.h"

#include "base/wire/roaring.h"
#include "format/flags.h"
#include "format/index.h"
#include "format/message.h"
#include "storage/location.h"
#include "table/manifest.h"

/* Clustering has an order of its own, and transitions a kind of reuse index that we cannot follow.
 */
enum { REWRITTEN_FLAGS = PN_FLAGS_COPIED & ~(PN_FLAG_REUSE_TRANSITIONS | PN_FLAG_CLUSTERING) };

static pennon_status prepare(const pn_target *target, const pn_manifest *base, pn_change *change,
                             pennon_error *error) {
    return pn_append_operation.prepare(target, base, change, error);
}

/* Which fragments the others have touched shows in the head, and is checked there. */
static pennon_status rebase(const pn_attempt *attempt, const pn_intervening *other,
                            pennon_error *error) {
    switch (other->transaction.kind) {
    case PN_TRANSACTION_APPEND:
    case PN_TRANSACTION_DELETE:
    case PN_TRANSACTION_UPDATE:
    case PN_TRANSACTION_DATA_REPLACEMENT:
    case PN_TRANSACTION_PROJECT:
    case PN_TRANSACTION_RESERVE_FRAGMENTS:
    case PN_TRANSACTION_UPDATE_CONFIG:
    case PN_TRANSACTION_UPDATE_BASES:
        if (pn_writable_minor(other->manifest) == attempt->change->minor) return PENNON_OK;
        break;
    default: break;
    }
    return pn_conflict_with(attempt, other, error);
}

static pennon_status overtaken(const pn_attempt *attempt, const char *deed, pennon_error *error) {
    return pn_conflict(error, "cannot compact %s: another writer has since %s",
                       pn_location_name(attempt->target->branch.directory).text, deed);
}

/* Short of a restore, a fragment's deleted rows only grow. */
static bool is_unchanged(const pn_fragment *then, const pn_fragment *now) {
    if (!now || now->deleted_rows != then->deleted_rows || now->file_count != then->file_count)
        return false;
    for (size_t i = 0; i < now->file_count; i++) {
        if (strcmp(now->files[i].location, then->files[i].location) != 0) return false;
    }
    return true;
}

pennon_status pn_rewrite_check_groups(const pn_attempt *attempt, const pn_rewrite_group *groups,
                                      size_t count, pennon_error *error) {
    const pn_fragment *previous = NULL;
    for (const pn_rewrite_group *group = groups; group < groups + count; group++) {
        for (const pn_fragment *old = group->old; old < group->old + group->old_count; old++) {
            const pn_fragment *now = pn_snapshot_fragment(attempt->table, old->id);
            if (!is_unchanged(old, now))
                return overtaken(attempt, "changed one of the fragments", error);
            if (previous && (old == group->old ? now <= previous : now != previous + 1))
                return overtaken(attempt, "reordered the fragments", error);
            previous = now;
        }
    }
    return PENNON_OK;
}

pennon_status pn_fragment_messages(const pn_snapshot *table, pn_arena *arena, const pn_bytes **out,
                                   pennon_error *error) {
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(table, &manifest, error));
    pn_bytes *messages = PN_NEW(arena, pn_bytes, table->fragment_count);
    if (!messages) return pn_out_of_memory(error);
    *out = messages;
    pn_cursor in = pn_cursor_over(manifest.message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number == PN_MANIFEST_FRAGMENTS) *messages++ = field.bytes;
    }
    return PENNON_OK;
}

/* The next DataFragment of a manifest that has one more. */
static pn_bytes next_fragment(pn_cursor *in) {
    pn_proto_field field = {0};
    while (pn_proto_next(in, &field) && field.number != PN_MANIFEST_FRAGMENTS) continue;
    return field.bytes;
}

static bool is_replaced(const pn_rewrite *rewrite, uint32_t id) {
    const pn_fragment *old = pn_snapshot_fragment(rewrite->before, id);
    return old && old >= rewrite->groups->old;
}

static bool put_kept(pn_proto_writer *out, const pn_rewrite *rewrite, const pn_snapshot *table,
                     const pn_manifest *manifest, bool are_later) {
    bool has_deletions = false;
    pn_cursor in = pn_cursor_over(manifest->message);
    for (size_t i = 0; i < table->fragment_count; i++) {
        const pn_bytes message = next_fragment(&in);
        const uint32_t id = table->fragments[i].id;
        if (is_replaced(rewrite, id) || (id >= rewrite->first_id) != are_later) continue;
        pn_proto_put_bytes(out, PN_MANIFEST_FRAGMENTS, message);
        has_deletions |= pn_proto_count(message, PN_FRAGMENT_DELETIONS) != 0;
    }
    return has_deletions;
}

bool pn_put_rewritten_fragments(pn_proto_writer *out, const pn_rewrite *rewrite,
                                const pn_snapshot *table, const pn_manifest *manifest) {
    bool has_deletions = put_kept(out, rewrite, table, manifest, false);
    for (size_t i = 0; i < rewrite->new_count; i++) {
        pn_proto_put_bytes(out, PN_MANIFEST_FRAGMENTS, rewrite->fragments[i]);
        has_deletions |= pn_proto_count(rewrite->fragments[i], PN_FRAGMENT_DELETIONS) != 0;
    }
    return put_kept(out, rewrite, table, manifest, true) || has_deletions;
}

static void describe_segment(const pn_rewritten_segment *segment, pn_proto_writer *out) {
    const pn_bytes entry = pn_buffer_bytes(&segment->remapped.entry.bytes);
    pn_proto_field at[PN_INDEX_ENTRY_VERSION + 1];
    if (entry.size == 0 || !pn_proto_fields(entry, at, PN_COUNT(at))) return;
    const size_t begun = pn_proto_begin(out, PN_REWRITE_INDEXES);
    pn_put_renumbered(out, segment->old->entry, PN_INDEX_ENTRY_UUID, PN_REWRITTEN_OLD_UUID);
    pn_put_renumbered(out, entry, PN_INDEX_ENTRY_UUID, PN_REWRITTEN_NEW_UUID);
    pn_put_renumbered(out, entry, PN_INDEX_ENTRY_DETAILS, PN_REWRITTEN_DETAILS);
    pn_proto_put_nonzero(out, PN_REWRITTEN_VERSION, at[PN_INDEX_ENTRY_VERSION].value);
    pn_put_renumbered(out, entry, PN_INDEX_ENTRY_FILES, PN_REWRITTEN_FILES);
    pn_proto_end(out, begun);
}

static void describe(const pn_attempt *attempt, pn_proto_writer *out) {
    const pn_rewrite *rewrite = attempt->change->details;
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_REWRITE);
    pn_cursor old = pn_cursor_over(attempt->base->message);
    for (const pn_fragment *kept = rewrite->before->fragments; kept < rewrite->groups->old; kept++)
        (void)next_fragment(&old);
    for (size_t g = 0; g < rewrite->group_count; g++) {
        const pn_rewrite_group *group = &rewrite->groups[g];
        const size_t listed = pn_proto_begin(out, PN_REWRITE_GROUPS);
        for (size_t i = 0; i < group->old_count; i++)
            pn_proto_put_bytes(out, PN_REWRITE_GROUP_OLD, next_fragment(&old));
        for (size_t i = 0; i < group->new_count; i++)
            pn_proto_put_bytes(out, PN_REWRITE_GROUP_NEW, rewrite->fragments[group->first_new + i]);
        pn_proto_end(out, listed);
    }
    for (size_t i = 0; i < rewrite->segment_count; i++)
        describe_segment(&rewrite->segments[i], out);
    pn_proto_end(out, begun);
}

static const pn_segment *find_segment(const pn_index_list *list, const char *uuid) {
    for (size_t i = 0; list && i < list->count; i++) {
        const pn_index *index = &list->indexes[i];
        for (size_t s = 0; s < index->segment_count; s++) {
            if (strcmp(index->segments[s].uuid, uuid) == 0) return &index->segments[s];
        }
    }
    return NULL;
}

/* An update of a column takes its fragment out of the indexes, and a drop removes them. */
static bool covers_the_same(const pn_rewrite *rewrite, const pn_segment *then,
                            const pn_snapshot *table, const pn_segment *now) {
    for (size_t i = 0; now && i < rewrite->before->fragment_count; i++) {
        const pn_fragment *kept = pn_snapshot_fragment(table, rewrite->before->fragments[i].id);
        if (kept && pn_bit(then->covered, i) != pn_segment_covers(now, table, kept)) return false;
    }
    return now != NULL;
}

static pennon_status check_indexes(const pn_attempt *attempt, pennon_error *error) {
    const pn_rewrite *rewrite = attempt->change->details;
    if (attempt->table == rewrite->before || rewrite->segment_count == 0) return PENNON_OK;
    pn_index_list *list;
    PN_TRY(pn_index_list_load(attempt->table, NULL, &list, error));
    bool is_same = true;
    for (size_t i = 0; is_same && i < rewrite->segment_count; i++) {
        const pn_segment *old = rewrite->segments[i].old;
        is_same = covers_the_same(rewrite, old, attempt->table, find_segment(list, old->uuid));
    }
    pn_index_list_release(list);
    return is_same ? PENNON_OK : overtaken(attempt, "changed an index", error);
}

static pennon_status swap_ids(const pn_rewrite *rewrite, const pn_segment *segment, pn_buffer *ids,
                              pennon_error *error) {
    uint32_t *listed = (uint32_t *)ids->data;
    size_t count = 0;
    for (size_t i = 0; i < ids->size / sizeof *listed; i++) {
        if (!is_replaced(rewrite, listed[i]) && listed[i] - rewrite->first_id >= rewrite->new_count)
            listed[count++] = listed[i];
    }
    ids->size = count * sizeof *listed;
    for (size_t g = 0; g < rewrite->group_count; g++) {
        const pn_rewrite_group *group = &rewrite->groups[g];
        if (!pn_segment_covers(segment, rewrite->before, group->old)) continue;
        for (size_t i = 0; i < group->new_count; i++) {
            const uint32_t id = rewrite->first_id + (uint32_t)(group->first_new + i);
            PN_TRY(pn_buffer_append(ids, &id, sizeof id, error));
        }
    }
    return PENNON_OK;
}

/* From the head's entry, which another writer may have extended. */
static pennon_status put_swapped(pn_manifest_draft *draft, const pn_rewrite *rewrite,
                                 const pn_segment *segment, pn_bytes entry, pennon_error *error) {
    pn_buffer ids = {0};
    pennon_status status = pn_roaring_read_list(pn_proto_bytes(entry, PN_INDEX_ENTRY_FRAGMENTS),
                                                draft->next_fragment_id, &ids, error);
    if (status == PENNON_OK) status = swap_ids(rewrite, segment, &ids, error);
    const size_t begun = pn_proto_begin(&draft->indexes, PN_INDEX_SECTION_ENTRIES);
    pn_put_all_but(&draft->indexes, entry, PN_BIT(PN_INDEX_ENTRY_FRAGMENTS));
    if (status == PENNON_OK)
        status = pn_put_index_coverage(&draft->indexes, (uint32_t *)ids.data,
                                       ids.size / sizeof(uint32_t), error);
    pn_proto_end(&draft->indexes, begun);
    pn_buffer_release(&ids);
    return status;
}

static pennon_status put_entry(pn_manifest_draft *draft, const pn_rewrite *rewrite, pn_bytes entry,
                               pennon_error *error) {
    const pn_bytes uuid = pn_proto_bytes(entry, PN_INDEX_ENTRY_UUID);
    for (size_t i = 0; i < rewrite->segment_count; i++) {
        const pn_rewritten_segment *segment = &rewrite->segments[i];
        if (!pn_bytes_equal(uuid, pn_proto_bytes(segment->old->entry, PN_INDEX_ENTRY_UUID)))
            continue;
        if (segment->remapped.entry.bytes.size == 0)
            return put_swapped(draft, rewrite, segment->old, entry, error);
        entry = pn_buffer_bytes(&segment->remapped.entry.bytes);
        draft->writer_flags |= segment->remapped.writer_flags;
        break;
    }
    pn_proto_put_bytes(&draft->indexes, PN_INDEX_SECTION_ENTRIES, entry);
    return PENNON_OK;
}

static pennon_status put_indexes(const pn_attempt *attempt, pn_manifest_draft *draft,
                                 pennon_error *error) {
    const pn_rewrite *rewrite = attempt->change->details;
    pn_bytes section, wire;
    if (!pn_manifest_index_section(attempt->table, &section)) return PENNON_OK;
    draft->indexes.bytes.size = 0;
    pn_cursor in = pn_cursor_over(section);
    for (pn_proto_field field; pn_message_next(&in, &field, &wire);) {
        if (field.number == PN_INDEX_SECTION_ENTRIES) {
            PN_TRY(put_entry(draft, rewrite, field.bytes, error));
        } else {
            pn_proto_put_raw(&draft->indexes, wire);
        }
    }
    return in.overrun ? pn_corrupt(error, "the table's indexes are malformed") : PENNON_OK;
}

static pennon_status apply(const pn_attempt *attempt, pn_manifest_draft *draft,
                           pennon_error *error) {
    const pn_rewrite *rewrite = attempt->change->details;
    PN_TRY(pn_rewrite_check_groups(attempt, rewrite->groups, rewrite->group_count, error));
    PN_TRY(check_indexes(attempt, error));
    PN_TRY(pn_draft_copy(attempt, attempt->head, draft, error));
    if (!rewrite->is_reserved) {
        if (draft->next_fragment_id != rewrite->first_id)
            return overtaken(attempt, "taken the next fragment ids", error);
        draft->next_fragment_id += rewrite->new_count;
    }
    draft->left_out = PN_BIT(PN_MANIFEST_FRAGMENTS);
    if (!pn_put_rewritten_fragments(&draft->added, rewrite, attempt->table, attempt->head)) {
        draft->reader_flags &= ~(uint64_t)PN_FLAG_DELETION_FILES;
        draft->writer_flags &= ~(uint64_t)PN_FLAG_DELETION_FILES;
    }
    return put_indexes(attempt, draft, error);
}

const pn_operation pn_rewrite_operation = {
    .action = "compact",
    .writer_flags = REWRITTEN_FLAGS,
    .prepare = prepare,
    .rebase = rebase,
    .describe = describe,
    .apply = apply,
};

size_t pn_reservation_size(const pn_reservation *wanted, const pn_snapshot *table) {
    const pn_fragment *first = pn_snapshot_fragment(table, wanted->groups->old->id);
    size_t count = (size_t)(table->fragments + table->fragment_count - first);
    for (size_t g = 0; g < wanted->group_count; g++)
        count = count + wanted->groups[g].new_count - wanted->groups[g].old_count;
    return count;
}

static void describe_reservation(const pn_attempt *attempt, pn_proto_writer *out) {
    const size_t begun = pn_proto_begin(out, PN_TRANSACTION_RESERVE_FRAGMENTS);
    pn_proto_put_nonzero(out, PN_RESERVE_COUNT,
                         pn_reservation_size(attempt->change->details, attempt->table));
    pn_proto_end(out, begun);
}

static pennon_status apply_reservation(const pn_attempt *attempt, pn_manifest_draft *draft,
                                       pennon_error *error) {
    const pn_reservation *wanted = attempt->change->details;
    PN_TRY(pn_rewrite_check_groups(attempt, wanted->groups, wanted->group_count, error));
    PN_TRY(pn_draft_copy(attempt, attempt->head, draft, error));
    draft->next_fragment_id += pn_reservation_size(wanted, attempt->table);
    if (draft->next_fragment_id <= UINT32_MAX) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_LIMIT,
                          "the table has used up its ids; copy it to a new one");
}

const pn_operation pn_reserve_operation = {
    .action = "compact",
    .writer_flags = REWRITTEN_FLAGS,
    .prepare = prepare,
    .rebase = rebase,
    .describe = describe_reservation,
    .apply = apply_reservation,
};
