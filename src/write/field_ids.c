#include "write/field_ids.h"

#include "base/uuid.h"
#include "base/wire/protobuf.h"
#include "table/manifest.h"
#include "table/schema_message.h"
#include "table/versions.h"

enum { LONGEST_HISTORY_READ = 32, LAST_FIRST_ID = INT32_MAX / 2, LEAPS_IN_ROOM = 256 };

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

static int32_t highest_in_schema(pn_bytes manifest, int32_t highest) {
    pn_cursor in = pn_cursor_over(manifest);
    for (pn_proto_field field, at[PN_FIELD_ID + 1]; pn_proto_next(&in, &field);) {
        if (field.number == PN_SCHEMA_FIELDS && pn_proto_fields(field.bytes, at, PN_COUNT(at)) &&
            (int32_t)at[PN_FIELD_ID].value > highest)
            highest = (int32_t)at[PN_FIELD_ID].value;
    }
    return highest;
}

pennon_status pn_highest_field_id_since(const pn_snapshot *table, uint64_t first, int32_t *out,
                                        bool *is_whole, pennon_error *error) {
    *out = pn_highest_field_id(table);
    *is_whole = true;
    pn_arena scratch = {0};
    pn_buffer file = {0};
    const pn_history history = pn_history_of(table, &scratch);
    pennon_status status = PENNON_OK;
    for (uint64_t version = first; status == PENNON_OK && version < table->version; version++) {
        pn_manifest manifest;
        status = pn_history_read(&history, version, &file, &manifest, error);
        if (status == PENNON_OK) *out = highest_in_schema(manifest.message, *out);
        if (status != PENNON_NOT_FOUND && status != PENNON_CORRUPT) continue;
        *is_whole = false;
        status = PENNON_OK;
    }
    pn_buffer_release(&file);
    pn_arena_release(&scratch);
    return status;
}

/* Nothing records the ids of versions that were cleaned up, and a long history takes too long to
 * read. But those ids lie in a few short runs, which a leap of random length misses: a table's
 * first has four million lengths to choose from. */
static pennon_status leap(int32_t *highest, pennon_error *error) {
    uint8_t random[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(random, error));
    const uint32_t longest = (uint32_t)(LAST_FIRST_ID - *highest) / LEAPS_IN_ROOM;
    *highest += (int32_t)(pn_load(random, sizeof(uint32_t)) % (longest + 1));
    return PENNON_OK;
}

pennon_status pn_choose_field_ids(const pn_snapshot *table, int32_t *out, pennon_error *error) {
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(table, &manifest, error));
    int32_t highest = pn_highest_field_id(table);
    bool is_known = manifest.has_max_field_id;
    if (is_known && manifest.max_field_id > highest) highest = manifest.max_field_id;
    if (!is_known && table->version <= LONGEST_HISTORY_READ)
        PN_TRY(pn_highest_field_id_since(table, 1, &highest, &is_known, error));
    if (highest >= LAST_FIRST_ID)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "the table has used up its field ids");
    if (!is_known) PN_TRY(leap(&highest, error));
    *out = highest + 1;
    return PENNON_OK;
}
