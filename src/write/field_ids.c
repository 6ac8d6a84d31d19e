#include "write/field_ids.h"

#include "base/digits.h"
#include "base/wire/protobuf.h"
#include "runtime/cancel_scope.h"
#include "runtime/context.h"
#include "runtime/parallel.h"
#include "storage/location.h"
#include "storage/write.h"
#include "table/schema_message.h"
#include "table/versions.h"

enum { LAST_FIRST_ID = INT32_MAX / 2, READ_AT_ONCE = 32 };

/* Lance counts up from the highest id that it sees. So the ids of versions that were cleaned up
 * before any mark spoke of them lie just above the known ones, and so many are left to them. */
enum { UNSEEN_IDS = 1 << 16 };

/* Unless those versions had skipped too, and Lance lost their mark, as its restore does. So each
 * skip leaves an empty file here, named by the id where it ended, which no cleanup removes. */
#define SKIPS_FOLDER "_pennon/field_ids"

int32_t pn_highest_field_id(const pn_snapshot *table) {
    int32_t highest = table->field_count ? table->fields_by_id[table->field_count - 1]->id : -1;
    for (size_t i = 0; i < table->fragment_count; i++) {
        const pn_fragment *fragment = &table->fragments[i];
        for (size_t f = 0; f < fragment->file_count; f++) {
            const pn_data_file *file = &fragment->files[f];
            for (size_t c = 0; c < file->field_count; c++)
                highest = file->field_ids[c] > highest ? file->field_ids[c] : highest;
        }
    }
    return highest;
}

static void raise_above(pn_field_mark *mark, int32_t id) {
    if (id >= mark->next_id) mark->next_id = (int64_t)id + 1;
}

pn_field_mark pn_field_mark_after(const pn_snapshot *head, const pn_manifest *manifest) {
    pn_field_mark mark = manifest->field_mark;
    if (head->field_count) raise_above(&mark, head->fields_by_id[head->field_count - 1]->id);
    if (mark.through + 1 == head->version) mark.through++;
    return mark;
}

/* What a manifest's own mark and its schema say. */
static pn_field_mark mark_of(const pn_manifest *manifest) {
    pn_field_mark mark = manifest->field_mark;
    pn_cursor in = pn_cursor_over(manifest->message);
    for (pn_proto_field field, at[PN_FIELD_ID + 1]; pn_proto_next(&in, &field);) {
        if (field.number == PN_SCHEMA_FIELDS && pn_proto_fields(field.bytes, at, PN_COUNT(at)))
            raise_above(&mark, (int32_t)at[PN_FIELD_ID].value);
    }
    return mark;
}

/* Some versions that are read together. The mark of one that is gone or damaged stays {0}. */
typedef struct reading {
    const pn_snapshot *table;
    const uint64_t *versions;
    pn_field_mark marks[READ_AT_ONCE];
} reading;

static pennon_status read_one(void *user, size_t item, pennon_error *error) {
    reading *self = user;
    pn_arena scratch = {0};
    pn_buffer file = {0};
    pn_manifest manifest;
    const pn_history history = pn_history_of(self->table, &scratch);
    const pennon_status status =
        pn_history_read(&history, self->versions[item], &file, &manifest, error);
    if (status == PENNON_OK) self->marks[item] = mark_of(&manifest);
    pn_buffer_release(&file);
    pn_arena_release(&scratch);
    return status == PENNON_NOT_FOUND || status == PENNON_CORRUPT ? PENNON_OK : status;
}

/* Goes back until a mark speaks of the rest. *seen_from is the first version from which on all have
 * been seen. */
static pennon_status read_history(const pn_snapshot *table, pn_version_list left,
                                  pn_field_mark *mark, uint64_t *seen_from, pennon_error *error) {
    const pennon_context *context = table->context;
    pn_pool *pool = pn_location_is_remote(table->directory) ? context->waiting_pool : context->pool;
    while (left.count && left.versions[left.count - 1] >= table->version) left.count--;
    for (;;) {
        size_t count = 0;
        for (; count < READ_AT_ONCE && left.count && left.versions[left.count - 1] > mark->through;
             left.count--)
            count++;
        if (count == 0) return PENNON_OK;
        reading some = {table, .versions = left.versions + left.count};
        PN_TRY(pn_cancel_scope_check(error));
        PN_TRY(pn_parallel_for(pool, count, read_one, &some, error));
        while (count--) {
            pn_field_mark_join(mark, some.marks[count]);
            if (some.marks[count].next_id && some.versions[count] + 1 == *seen_from) --*seen_from;
        }
    }
}

static pennon_status raise_to_skip(void *user, const char *name, pennon_error *error) {
    (void)error;
    uint64_t id;
    if (pn_parse_digits(pn_bytes_of(name), 0, LAST_FIRST_ID, &id))
        pn_field_mark_join(user, (pn_field_mark){.next_id = (int64_t)id});
    return PENNON_OK;
}

static pennon_status skip_unseen(const pn_snapshot *table, pn_arena *scratch, pn_used_ids *used,
                                 pennon_error *error) {
    const char *folder = pn_arena_format(scratch, "%s/" SKIPS_FOLDER, table->uri);
    if (!folder) return pn_out_of_memory(error);
    PN_TRY(pn_store_list(table->store, folder, raise_to_skip, &used->mark, error));
    used->mark.next_id += UNSEEN_IDS;
    used->has_skipped = true;
    return PENNON_OK;
}

static pennon_status add_history(const pn_snapshot *table, pn_used_ids *used, pennon_error *error) {
    pn_field_mark *mark = &used->mark;
    pn_arena scratch = {0};
    const pn_history history = pn_history_of(table, &scratch);
    pn_version_list list;
    uint64_t seen_from = table->version;
    pennon_status status = pn_history_list(&history, &list, error);
    if (status == PENNON_OK) status = read_history(table, list, mark, &seen_from, error);
    if (status == PENNON_OK && mark->through + 1 < seen_from)
        status = skip_unseen(table, &scratch, used, error);
    pn_arena_release(&scratch);
    return status;
}

pennon_status pn_used_ids_find(const pn_snapshot *table, pn_used_ids *used, pennon_error *error) {
    pn_field_mark *mark = &used->mark;
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(table, &manifest, error));
    pn_field_mark_join(mark, manifest.field_mark);
    raise_above(mark, pn_highest_field_id(table));
    if (manifest.has_max_field_id) {
        raise_above(mark, manifest.max_field_id);
    } else if (mark->through + 1 < table->version) {
        PN_TRY(add_history(table, used, error));
    }
    mark->through = table->version;
    if (mark->next_id <= LAST_FIRST_ID) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_LIMIT,
                          "the table has used up its field ids; copy it to a new one");
}

pennon_status pn_used_ids_record(const pn_snapshot *table, const pn_used_ids *used,
                                 pennon_error *error) {
    if (!used->has_skipped) return PENNON_OK;
    pn_arena scratch = {0};
    const char *location =
        pn_arena_format(&scratch, "%s/" SKIPS_FOLDER "/%" PRId64, table->uri, used->mark.next_id);
    const pennon_status status = location
                                     ? pn_store_put(table->store, location, pn_bytes_of(""), error)
                                     : pn_out_of_memory(error);
    pn_arena_release(&scratch);
    return status;
}
