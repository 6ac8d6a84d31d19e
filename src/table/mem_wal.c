/* Writes go to a shard's log, are flushed from there into numbered generations, and those are
 * merged into the table, whose manifest records the last one of each shard.
 *
 *   _mem_wal/, or _<directory id>_mem_wal/
 *     <shard's UUID>/manifest/<n>.binpb   the shard's state; the highest n counts
 *     <shard's UUID>/wal/<n>.arrow        an Arrow IPC stream; one without batches is only a fence
 *
 * Both count from 1, and n is spelled as 64 binary digits, the lowest first. */
#include "table/mem_wal.h"

#include "base/uuid.h"
#include "base/wire/protobuf.h"
#include "format/index.h"
#include "table/manifest.h"
#include "table/refs.h"

enum { DETAILS_MERGED = 9, DETAILS_DIRECTORY_ID = 13 };
enum { MERGED_SHARD = 1, MERGED_GENERATION = 2 };
enum { SHARD_FLUSHED_ENTRIES = 3, SHARD_NEXT_GENERATION = 6 };
enum { NUMBER_DIGITS = 64 };

typedef struct log_reader {
    pn_table table;
    pn_bytes details;
    pn_buffer file;
} log_reader;

static bool find_details(const pn_snapshot *snapshot, pn_bytes *out) {
    pn_bytes section, entry;
    if (!pn_manifest_index_section(snapshot, &section) ||
        !pn_index_section_find(section, PN_MEM_WAL_INDEX, &entry))
        return false;
    *out = pn_proto_bytes(pn_proto_bytes(entry, PN_INDEX_ENTRY_DETAILS), PN_INDEX_DETAILS_MESSAGE);
    return true;
}

static uint64_t merged_generation(pn_bytes details, const char *shard) {
    pn_cursor in = pn_cursor_over(details);
    for (pn_proto_field field, at[MERGED_GENERATION + 1]; pn_proto_next(&in, &field);) {
        if (field.number != DETAILS_MERGED || !pn_proto_fields(field.bytes, at, PN_COUNT(at)))
            continue;
        pn_bytes id = pn_proto_bytes(at[MERGED_SHARD].bytes, PN_INDEX_UUID_BYTES);
        if (id.size == PN_UUID_BYTES && strcmp(pn_uuid_print(id.data).text, shard) == 0)
            return at[MERGED_GENERATION].value;
    }
    return 0;
}

/* 0 for a name of another form. */
static uint64_t number_of(const char *name) {
    if (strlen(name) != NUMBER_DIGITS || strspn(name, "01") != NUMBER_DIGITS) return 0;
    uint64_t number = 0;
    for (size_t bit = 0; bit < NUMBER_DIGITS; bit++) number |= (uint64_t)(name[bit] - '0') << bit;
    return number;
}

static pennon_status list_files(log_reader *log, const char *shard, const char *folder,
                                const char *suffix, const char **directory, pn_names *out,
                                pennon_error *error) {
    *directory = pn_arena_format(log->table.arena, "%s/%s/%s", log->table.uri, shard, folder);
    if (!*directory) return pn_out_of_memory(error);
    return pn_names_list(&log->table, *directory, suffix, out, error);
}

static pennon_status read_file(log_reader *log, const char *directory, const char *name,
                               const char *suffix, pennon_error *error) {
    const char *location = pn_arena_format(log->table.arena, "%s/%s%s", directory, name, suffix);
    if (!location) return pn_out_of_memory(error);
    return pn_store_read_all(log->table.store, location, NULL, &log->file, error);
}

/* Leaves `state` zero for a shard that has none yet. */
static pennon_status read_state(log_reader *log, const char *shard,
                                pn_proto_field state[SHARD_NEXT_GENERATION + 1],
                                pennon_error *error) {
    const char *directory, *newest = "";
    pn_names files;
    PN_TRY(list_files(log, shard, "manifest", ".binpb", &directory, &files, error));
    for (size_t i = 0; i < files.count; i++) {
        if (number_of(files.names[i]) > number_of(newest)) newest = files.names[i];
    }
    log->file.size = 0;
    if (*newest) PN_TRY(read_file(log, directory, newest, ".binpb", error));
    if (pn_proto_fields(pn_buffer_bytes(&log->file), state, SHARD_NEXT_GENERATION + 1))
        return PENNON_OK;
    return pn_corrupt(error, "the manifest of shard %s is malformed", shard);
}

/* Each message of a stream is a marker, a size and that many bytes, and the first is its schema. */
static bool has_batches(pn_bytes stream) {
    pn_cursor in = pn_cursor_over(stream);
    pn_cursor_u32le(&in);
    pn_cursor_bytes(&in, pn_cursor_u32le(&in));
    pn_cursor_u32le(&in);
    return pn_cursor_u32le(&in) != 0;
}

static pennon_status find_writes(log_reader *log, const char *shard, bool *has_writes,
                                 pennon_error *error) {
    pn_proto_field state[SHARD_NEXT_GENERATION + 1];
    PN_TRY(read_state(log, shard, state, error));
    const uint64_t flushed = state[SHARD_FLUSHED_ENTRIES].value;
    const uint64_t next = state[SHARD_NEXT_GENERATION].value;
    *has_writes = next > 1 && next - 1 > merged_generation(log->details, shard);
    if (*has_writes) return PENNON_OK;
    const char *directory;
    pn_names entries;
    PN_TRY(list_files(log, shard, "wal", ".arrow", &directory, &entries, error));
    for (size_t i = 0; !*has_writes && i < entries.count; i++) {
        if (number_of(entries.names[i]) <= flushed) continue;
        PN_TRY(read_file(log, directory, entries.names[i], ".arrow", error));
        *has_writes = has_batches(pn_buffer_bytes(&log->file));
    }
    return PENNON_OK;
}

static pennon_status search_shards(log_reader *log, const char *root, bool *has_writes,
                                   pennon_error *error) {
    pn_bytes id = pn_proto_bytes(log->details, DETAILS_DIRECTORY_ID);
    if (id.size > NUMBER_DIGITS || (id.size && memchr(id.data, '/', id.size)))
        return pn_corrupt(error, "the id of its directory is malformed");
    log->table.uri = pn_arena_format(log->table.arena, "%s/%s%.*s_mem_wal", root,
                                     id.size ? "_" : "", (int)id.size, (const char *)id.data);
    if (!log->table.uri) return pn_out_of_memory(error);
    pn_names shards;
    PN_TRY(pn_names_list(&log->table, log->table.uri, "", &shards, error));
    for (size_t i = 0; !*has_writes && i < shards.count; i++) {
        if (strlen(shards.names[i]) == PN_UUID_SIZE - 1)
            PN_TRY(find_writes(log, shards.names[i], has_writes, error));
    }
    return PENNON_OK;
}

pennon_status pn_mem_wal_check_merged(const pn_snapshot *snapshot, pennon_error *error) {
    pn_arena scratch = {0};
    log_reader log = {.table = {snapshot->store, &scratch}};
    if (!find_details(snapshot, &log.details)) return PENNON_OK;
    bool has_writes = false;
    pennon_status status = search_shards(&log, snapshot->directory, &has_writes, error);
    pn_buffer_release(&log.file);
    pn_arena_release(&scratch);
    PN_TRY(pn_error_add_context(error, status, "its MemWAL"));
    if (!has_writes) return PENNON_OK;
    return pn_unsupported(
        error, PENNON_REASON_FEATURE_FLAG,
        "the table's MemWAL holds newer writes, which Pennon does not read; merge "
        "them into the table, or pin version %" PRIu64 " to read only the committed rows",
        snapshot->version);
}
