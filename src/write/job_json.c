/* Jobs and parts as JSON. As in a plan, a key that this release does not know is refused, since it
 * could change what is committed. */
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "base/wire/base64.h"
#include "plan/descriptor.h"
#include "write/job.h"

/* It goes up only if a text would mean something else to the releases that read this version. */
enum { JOB_VERSION = 1 };

static const char *const MODES[] = {[PENNON_WRITE_CREATE] = "create",
                                    [PENNON_WRITE_APPEND] = "append",
                                    [PENNON_WRITE_OVERWRITE] = "overwrite",
                                    NULL};
static const char *const COMPRESSIONS[] = {"fast", "small", NULL};
static const char *const FORMATS[] = {"2.1", "2.2", NULL};

static json_t *base64_json(pn_bytes bytes) {
    pn_arena scratch = {0};
    const char *text = pn_base64_encode(&scratch, bytes, false);
    json_t *json = text ? json_string(text) : NULL;
    pn_arena_release(&scratch);
    return json;
}

pennon_status pennon_write_job_to_json(const pennon_write_job *job, char **out,
                                       pennon_error *error) {
    *out = NULL;
    const pn_change *change = &job->change;
    PN_TRY(pn_pin_check_json(&job->pin, error));
    json_t *json = pn_json_put(json_object(), "write_job_version", pn_count_json(JOB_VERSION));
    json = pn_json_put(json, "id", json_string(pn_uuid_print(change->uuid).text));
    json = pn_put_table(json, &job->pin, false);
    json = pn_json_put(json, "branch", pn_json_text(job->pin.branch));
    json = pn_json_put(json, "read_version", pn_count_json(job->pin.version));
    json = pn_json_put(json, "manifest_digest", pn_hash_json(job->pin.digest));
    json = pn_json_put(json, "mode", json_string(MODES[job->mode]));
    json = pn_json_put(json, "tag", pn_json_text(change->tag));
    json = pn_json_put(json, "stable_row_ids", json_boolean(change->has_stable_row_ids));
    json = pn_json_put(json, "file_format", json_string(FORMATS[change->minor - 1]));
    json = pn_json_put(json, "compression", json_string(COMPRESSIONS[job->spec.file.is_small]));
    json = pn_json_put(json, "max_rows_per_file", pn_count_json(job->spec.most_rows));
    json = pn_json_put(json, "max_bytes_per_file", pn_count_json(job->spec.most_bytes));
    return pn_json_finish(pn_json_put(json, "schema", base64_json(change->schema)), out, error);
}

pennon_status pennon_write_part_to_json(const pennon_write_part *part, char **out,
                                        pennon_error *error) {
    *out = NULL;
    const pn_fragments *fragments = &part->fragments;
    json_t *ids = json_array(), *files = json_array();
    for (size_t i = 0; i < fragments->column_count; i++)
        ids = pn_json_add(ids, json_integer(fragments->field_ids[i]));
    for (size_t i = 0; i < pn_fragments_count(fragments); i++) {
        const pn_new_fragment *fragment = &pn_fragments_items(fragments)[i];
        json_t *file = pn_json_put(json_object(), "rows", pn_count_json(fragment->rows));
        files = pn_json_add(files, pn_json_put(file, "size", pn_count_json(fragment->files->size)));
    }
    json_t *json = pn_json_put(json_object(), "write_part_version", pn_count_json(JOB_VERSION));
    json = pn_json_put(json, "job", json_string(part->job.text));
    json = pn_json_put(json, "id", json_string(fragments->id.text));
    json = pn_json_put(json, "field_ids", ids);
    return pn_json_finish(pn_json_put(json, "files", files), out, error);
}

static void check_version(pn_json_reader *in, const json_t *json, const char *key) {
    PN_REQUIRE(in, json_is_object(json), "it is not a JSON object");
    const uint64_t version = pn_json_get_count(in, json, key);
    PN_REQUIRE(in, version, "'%s' must be 1 or more", key);
    if (version > JOB_VERSION)
        PN_JSON_STEP(in, pn_unsupported(in->error, PENNON_REASON_DESCRIPTOR_VERSION,
                                        "'%s' is %" PRIu64 ", and Pennon " PENNON_VERSION
                                        " reads up to %d; upgrade Pennon here",
                                        key, version, JOB_VERSION));
}

static void check_keys(pn_json_reader *in, const json_t *json, const char *const *known) {
    const char *key = pn_json_unknown_key(json, known);
    if (key)
        PN_JSON_STEP(in, pn_unsupported(in->error, PENNON_REASON_OPTION,
                                        "Pennon " PENNON_VERSION " does not support '%s'; a later "
                                        "release may have written it",
                                        key));
}

static size_t read_choice(pn_json_reader *in, const json_t *json, const char *key,
                          const char *const *choices) {
    const char *text = pn_json_get_text(in, json, key);
    for (size_t i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0) return i;
    }
    PN_REQUIRE(in, false, "'%s' cannot be \"%s\"", key, text);
    return 0;
}

static pn_uuid_text read_uuid(pn_json_reader *in, const json_t *json, const char *key,
                              uint8_t bytes[PN_UUID_BYTES]) {
    const bool is_uuid = pn_uuid_parse(pn_json_get_text(in, json, key), bytes);
    PN_REQUIRE(in, is_uuid, "'%s' must be a UUID", key);
    return pn_uuid_print(bytes);
}

static pn_bytes read_base64(pn_json_reader *in, const json_t *json, const char *key) {
    const char *text = pn_json_get_text(in, json, key);
    uint8_t *bytes = pn_json_room(in, strlen(text), 1);
    size_t size = 0;
    PN_REQUIRE(in, pn_base64_decode(text, bytes, &size), "'%s' must be base64", key);
    return (pn_bytes){bytes, size};
}

static void read_job(pn_json_reader *in, const json_t *json, pennon_write_job *job) {
    static const char *const KEYS[] = {"write_job_version",
                                       "id",
                                       "uri",
                                       "storage_options",
                                       "catalog",
                                       "table_id",
                                       "branch",
                                       "read_version",
                                       "manifest_digest",
                                       "mode",
                                       "tag",
                                       "stable_row_ids",
                                       "file_format",
                                       "compression",
                                       "max_rows_per_file",
                                       "max_bytes_per_file",
                                       "schema",
                                       NULL};
    pn_change *change = &job->change;
    check_version(in, json, "write_job_version");
    check_keys(in, json, KEYS);
    read_uuid(in, json, "id", change->uuid);
    pn_read_table(in, json, &job->pin);
    job->pin.branch = pn_json_text_or(in, json, "branch", NULL);
    job->pin.version = pn_json_get_count(in, json, "read_version");
    job->pin.digest = pn_read_hash(in, json, "manifest_digest");
    job->mode = (pennon_write_mode)read_choice(in, json, "mode", MODES);
    PN_REQUIRE(in, job->mode != PENNON_WRITE_CREATE || job->pin.version == 0,
               "a job that creates its table has the 'read_version' 0");
    change->operation = pn_operation_of_mode(job->mode);
    change->tag = pn_json_text_or(in, json, "tag", NULL);
    change->has_stable_row_ids = pn_json_flag_or(in, json, "stable_row_ids", false);
    change->minor = (uint32_t)read_choice(in, json, "file_format", FORMATS) + 1;
    job->spec.file.is_small = read_choice(in, json, "compression", COMPRESSIONS);
    job->spec.most_rows = pn_json_get_count(in, json, "max_rows_per_file");
    job->spec.most_bytes = pn_json_get_count(in, json, "max_bytes_per_file");
    change->schema = read_base64(in, json, "schema");
    PN_JSON_STEP(
        in, pn_write_spec_bind(&job->spec, &job->arena, change->schema, change->minor, in->error));
}

static void read_field_ids(pn_json_reader *in, const json_t *json, pn_fragments *fragments) {
    const json_t *list = pn_json_get(in, json, "field_ids", JSON_ARRAY);
    int32_t *ids = pn_json_room(in, json_array_size(list), sizeof *ids);
    fragments->field_ids = ids;
    fragments->column_count = ids ? json_array_size(list) : 0;
    for (size_t i = 0; i < fragments->column_count; i++) {
        const uint64_t id = pn_json_as_count(in, json_array_get(list, i), "field_ids[]");
        PN_REQUIRE(in, id <= INT32_MAX, "a field's id must be below 2^31");
        ids[i] = (int32_t)id;
    }
}

static void read_part(pn_json_reader *in, const json_t *json, pennon_write_part *part) {
    static const char *const KEYS[] = {"write_part_version", "job",   "id",
                                       "field_ids",          "files", NULL};
    static const char *const FILE_KEYS[] = {"rows", "size", NULL};
    uint8_t id[PN_UUID_BYTES] = {0};
    check_version(in, json, "write_part_version");
    check_keys(in, json, KEYS);
    part->job = read_uuid(in, json, "job", id);
    part->fragments.id = read_uuid(in, json, "id", id);
    read_field_ids(in, json, &part->fragments);
    const json_t *files = pn_json_get(in, json, "files", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const uint64_t rows = pn_json_get_count(in, file, "rows");
        const uint64_t size = pn_json_get_count(in, file, "size");
        check_keys(in, file, FILE_KEYS);
        PN_REQUIRE(in, rows >= 1 && rows <= UINT32_MAX && size,
                   "a file has from 1 to 2^32 - 1 rows, and a size");
        PN_JSON_STEP(in, pn_fragments_add(&part->fragments, rows, size, in->error));
    }
}

/* Ends the reading of `json`, and says what it was that failed. */
static pennon_status conclude(const pn_json_reader *in, json_t *json, const char *what) {
    json_decref(json);
    if (in->status == PENNON_OK || in->status == PENNON_OUT_OF_MEMORY) return in->status;
    if (in->status == PENNON_UNSUPPORTED)
        return pn_error_add_context(in->error, in->status, "%s", what);
    pn_error_prefix(in->error, "%s is malformed", what);
    if (in->error) in->error->status = PENNON_INVALID_ARGUMENT;
    return PENNON_INVALID_ARGUMENT;
}

pennon_status pennon_write_job_from_json(const char *json, size_t size, pennon_write_job **out,
                                         pennon_error *error) {
    *out = NULL;
    pennon_write_job *job = pn_calloc(1, sizeof *job);
    if (!job) return pn_out_of_memory(error);
    json_t *parsed = NULL;
    pn_json_reader in = {.arena = &job->arena, .error = error};
    if (pn_json_note(&in, pn_json_parse(json, size, &parsed, error))) read_job(&in, parsed, job);
    const pennon_status status = conclude(&in, parsed, "the write job");
    if (status == PENNON_OK) {
        *out = job;
    } else {
        pennon_write_job_close(job);
    }
    return status;
}

pennon_status pennon_write_part_from_json(const char *json, size_t size, pennon_write_part **out,
                                          pennon_error *error) {
    *out = NULL;
    pennon_write_part *part = pn_calloc(1, sizeof *part);
    if (!part) return pn_out_of_memory(error);
    json_t *parsed = NULL;
    pn_json_reader in = {.arena = &part->fragments.arena, .error = error};
    if (pn_json_note(&in, pn_json_parse(json, size, &parsed, error))) read_part(&in, parsed, part);
    const pennon_status status = conclude(&in, parsed, "the part");
    if (status == PENNON_OK) {
        *out = part;
    } else {
        pennon_write_part_close(part);
    }
    return status;
}
