#include "write/ref_file.h"

#include "storage/write.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

enum { LONGEST_NAME = 200 };

bool pn_is_ref_name(const char *name, bool has_parts) {
    const char *extension = strrchr(name, '.');
    if (strlen(name) > LONGEST_NAME || strstr(name, "..") ||
        (extension && strcmp(extension, ".lock") == 0))
        return false;
    for (const char *part = name;; part++) {
        const size_t size = strspn(part, NAME_CHARACTERS);
        if (size == 0 || part[0] == '.' || part[size - 1] == '.') return false;
        part += size;
        if (*part != '/' || !has_parts) return *part == '\0';
    }
}

bool pn_ref_is(pn_ref ref, const pn_snapshot *version) {
    return ref.version == version->version &&
           strcmp(ref.branch ? ref.branch : "", version->branch ? version->branch : "") == 0;
}

pennon_status pn_ref_file_read(const pn_table *table, pn_ref_kind kind, const char *name,
                               json_t **out, pennon_error *error) {
    *out = NULL;
    const char *location;
    PN_TRY(pn_ref_locate(table, kind, name, &location, error));
    pn_buffer file = {0};
    pennon_status status = pn_store_read_all(table->store, location, NULL, &file, error);
    if (status == PENNON_OK) status = pn_json_try(pn_buffer_bytes(&file), out, error);
    pn_buffer_release(&file);
    if (!json_is_object(*out)) {
        json_decref(*out);
        *out = NULL;
    }
    return status == PENNON_NOT_FOUND ? PENNON_OK : status;
}

pennon_status pn_ref_in_doubt(pennon_status status, pennon_error *error) {
    if (status == PENNON_OK) return PENNON_OK;
    if (error) error->status = PENNON_OUTCOME_UNKNOWN;
    return PENNON_OUTCOME_UNKNOWN;
}

/* Replaces the file if `outcome` is NULL. */
static pennon_status put(const pn_table *table, pn_ref_kind kind, const char *name, json_t *content,
                         pn_outcome *outcome, pennon_error *error) {
    char *text;
    PN_TRY(pn_json_finish(content, &text, error));
    const char *location;
    pennon_status status = pn_ref_locate(table, kind, name, &location, error);
    if (status == PENNON_OK)
        status =
            outcome
                ? pn_store_put_if_absent(table->store, location, pn_bytes_of(text), outcome, error)
                : pn_ref_in_doubt(pn_store_put(table->store, location, pn_bytes_of(text), error),
                                  error);
    pn_free(text);
    return status;
}

pennon_status pn_ref_file_create(const pn_table *table, pn_ref_kind kind, const char *name,
                                 json_t *content, bool *exists, pennon_error *error) {
    pn_outcome outcome = PN_NOT_CREATED;
    pennon_status status = put(table, kind, name, content, &outcome, error);
    *exists = outcome == PN_EXISTS;
    return outcome == PN_UNKNOWN ? pn_ref_in_doubt(status, error) : status;
}

pennon_status pn_ref_file_replace(const pn_table *table, pn_ref_kind kind, const char *name,
                                  json_t *content, pennon_error *error) {
    return put(table, kind, name, content, NULL, error);
}

pennon_status pn_ref_file_delete(const pn_table *table, pn_ref_kind kind, const char *name,
                                 pennon_error *error) {
    pn_ref ref;
    pennon_status status = pn_ref_read(table, kind, name, &ref, error);
    if (status != PENNON_OK && status != PENNON_CORRUPT) return status;
    const char *location;
    PN_TRY(pn_ref_locate(table, kind, name, &location, error));
    return pn_ref_in_doubt(pn_store_delete(table->store, &location, 1, error), error);
}
