/* The names in _versions/:
 *
 *   18446744073709551608.manifest   2^64 - 1 - version in 20 digits, so that the newest sorts first
 *   7.manifest                      the older scheme
 *   d9223372036854775815.manifest   a detached version, with bit 63 set, outside the history
 *   latest_version_hint.json        {"version":7}, which may lag, and which old writers ignore */
#include "table/versions.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "storage/location.h"

#define DETACHED ((uint64_t)1 << 63)
#define HINT_NAME "latest_version_hint.json"

enum { INVERTED_DIGITS = 20, NAME_SIZE = 32, MOST_SPANS_PRINTED = 12 };

/* Listing so few versions costs no more than checking the hint. */
enum { FEWEST_VERSIONS_HINTED = 32 };
/* A hint is written under another name and then moved, which changes the directory. */
enum { HINT_SLACK_NS = 10 * 1000 * 1000 };
/* A cleanup can remove the latest version that we saw, once there is a later one. */
enum { MOST_ATTEMPTS = 4 };

/* Reads the digits at *text and moves past them. False if there are none, or too many. */
static bool read_number(const char **text, uint64_t *out) {
    const char *start = *text;
    for (*out = 0; **text >= '0' && **text <= '9'; ++*text) {
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, **text - '0', out))
            return false;
    }
    return *text != start;
}

uint64_t pn_version_of_name(const char *name) {
    const char *rest = name;
    uint64_t number = 0;
    if (!read_number(&rest, &number) || strcmp(rest, ".manifest") != 0) return 0;
    if (rest - name != INVERTED_DIGITS && name[0] == '0') return 0;
    uint64_t version = rest - name == INVERTED_DIGITS ? UINT64_MAX - number : number;
    return version & DETACHED ? 0 : version;
}

static pennon_status locate(const pn_history *history, const char *name, const char **out,
                            pennon_error *error) {
    *out = pn_arena_format(history->scratch, "%s/_versions%s%s", history->directory,
                           name[0] ? "/" : "", name);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status locate_manifest(const pn_history *history, uint64_t version, bool inverted,
                                     const char **out, pennon_error *error) {
    char name[NAME_SIZE];
    if (inverted) {
        (void)snprintf(name, sizeof name, "%020" PRIu64 ".manifest", UINT64_MAX - version);
    } else {
        (void)snprintf(name, sizeof name, "%" PRIu64 ".manifest", version);
    }
    return locate(history, name, out, error);
}

pennon_status pn_history_locate(const pn_history *history, uint64_t version, const char *sibling,
                                const char **out, pennon_error *error) {
    const bool inverted = !sibling || strcspn(strrchr(sibling, '/') + 1, ".") == INVERTED_DIGITS;
    return locate_manifest(history, version, inverted, out, error);
}

pennon_status pn_history_locate_hint(const pn_history *history, const char **out,
                                     pennon_error *error) {
    return locate(history, HINT_NAME, out, error);
}

static pennon_status visit_names(const pn_history *history, pn_visit_fn visit, void *user,
                                 pennon_error *error) {
    const char *directory = NULL;
    PN_TRY(locate(history, "", &directory, error));
    return pn_store_list(history->store, directory, visit, user, error);
}

static pennon_status collect_version(void *versions, const char *name, pennon_error *error) {
    uint64_t version = pn_version_of_name(name);
    return version ? pn_buffer_append(versions, &version, sizeof version, error) : PENNON_OK;
}

static int compare_versions(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

pennon_status pn_history_list(const pn_history *history, pn_version_list *out,
                              pennon_error *error) {
    pn_buffer found = {0};
    const pn_registry *registry = history->registry;
    pennon_status status =
        registry ? registry->list(registry->user, history->branch, history->scratch, &found, error)
                 : visit_names(history, collect_version, &found, error);
    size_t count = found.size / sizeof(uint64_t);
    uint64_t *versions = (uint64_t *)pn_arena_copy(history->scratch, found.data, found.size);
    pn_buffer_release(&found);
    PN_TRY(status);
    if (!versions) return pn_out_of_memory(error);

    qsort(versions, count, sizeof *versions, compare_versions);
    *out = (pn_version_list){.versions = versions};
    for (size_t i = 0; i < count; i++) { /* while names are migrated, a version can have both */
        if (i == 0 || versions[i] != versions[out->count - 1]) versions[out->count++] = versions[i];
    }
    return PENNON_OK;
}

void pn_version_list_print(pn_version_list list, pn_text *out) {
    for (size_t first = 0, spans = 0; first < list.count; spans++) {
        size_t last = first;
        while (last + 1 < list.count && list.versions[last + 1] == list.versions[last] + 1) last++;
        if (spans < MOST_SPANS_PRINTED || last + 1 == list.count) {
            pn_text_format(out, "%s%" PRIu64, spans ? ", " : "", list.versions[first]);
            if (last > first)
                pn_text_format(out, "%s%" PRIu64, last - first > 1 ? " to " : ", ",
                               list.versions[last]);
        } else if (spans == MOST_SPANS_PRINTED) {
            pn_text_add(out, ", ...");
        }
        first = last + 1;
    }
}

static pennon_status parse_manifest(const char *location, uint64_t version, const pn_buffer *file,
                                    pn_manifest *out, pennon_error *error) {
    pennon_status status = pn_manifest_parse(pn_buffer_bytes(file), out, error);
    out->location = location;
    if (status == PENNON_OK && out->version != version)
        status = pn_corrupt(error, "it describes version %" PRIu64 " instead of %" PRIu64,
                            out->version, version);
    return pn_error_add_context(error, status, "%s", pn_location_name(location).text);
}

/* `version` is 0 for the latest. */
static pennon_status read_registered(const pn_history *history, uint64_t version, pn_buffer *file,
                                     pn_manifest *out, pennon_error *error) {
    const pn_registry *registry = history->registry;
    const char *location = NULL;
    PN_TRY(registry->find(registry->user, history->branch, history->scratch, &version, &location,
                          error));
    /* A server that knows nothing of branches answers for main. */
    const char *rest = pn_without_prefix(location, history->directory);
    if (!rest || rest[0] != '/')
        return pn_corrupt(error, "the catalog names a manifest outside the branch: %s",
                          pn_location_name(location).text);
    pennon_status status = pn_store_read_all(history->store, location, NULL, file, error);
    if (status == PENNON_NOT_FOUND)
        return pn_corrupt(error, "the catalog has version %" PRIu64 " at %s, which is missing",
                          version, pn_location_name(location).text);
    PN_TRY(status);
    return parse_manifest(location, version, file, out, error);
}

/* Tries the name that is likelier first, and then the other. */
static pennon_status read_manifest(const pn_history *history, uint64_t version, bool inverted,
                                   pn_buffer *file, pn_manifest *out, pennon_error *error) {
    const char *location = NULL;
    pennon_status status = PENNON_NOT_FOUND;
    for (int tried = 0; tried < 2 && status == PENNON_NOT_FOUND; tried++) {
        PN_TRY(locate_manifest(history, version, inverted != tried, &location, error));
        status = pn_store_read_all(history->store, location, NULL, file, error);
    }
    PN_TRY(status);
    return parse_manifest(location, version, file, out, error);
}

pennon_status pn_history_read(const pn_history *history, uint64_t version, pn_buffer *file,
                              pn_manifest *out, pennon_error *error) {
    if (history->registry) return read_registered(history, version, file, out, error);
    return read_manifest(history, version, true, file, out, error);
}

/* 0 if there is no usable hint. */
static uint64_t read_hint(const pn_history *history, const char *location, pn_buffer *file) {
    if (pn_store_read_all(history->store, location, NULL, file, NULL) != PENNON_OK ||
        pn_buffer_append(file, "", 1, NULL) != PENNON_OK)
        return 0;
    const char *text = strstr((const char *)file->data, "\"version\"");
    if (!text) return 0;
    text += strlen("\"version\"");
    text += strspn(text, ": \t\r\n");
    uint64_t version = 0;
    return read_number(&text, &version) && version < DETACHED - 1 ? version : 0;
}

static bool is_absent(const pn_history *history, uint64_t version, bool inverted) {
    const char *location = NULL;
    int64_t changed_ns = 0;
    return locate_manifest(history, version, inverted, &location, NULL) == PENNON_OK &&
           pn_store_changed(history->store, location, &changed_ns, NULL) == PENNON_NOT_FOUND;
}

/* The hinted version, or 0 if there is any doubt that it is the latest. That the next one is absent
 * is no proof, since a cleanup may have left a gap after a tagged version; so the directory must
 * also be unchanged since the hint was written. */
static uint64_t hinted_latest(const pn_history *history, pn_buffer *scratch) {
    const char *directory = NULL, *hint = NULL;
    if (locate(history, HINT_NAME, &hint, NULL) != PENNON_OK) return 0;
    uint64_t version = read_hint(history, hint, scratch);
    int64_t hint_ns = 0, directory_ns = 0;
    bool is_current =
        version >= FEWEST_VERSIONS_HINTED && locate(history, "", &directory, NULL) == PENNON_OK &&
        pn_store_changed(history->store, hint, &hint_ns, NULL) == PENNON_OK &&
        pn_store_changed(history->store, directory, &directory_ns, NULL) == PENNON_OK &&
        directory_ns - HINT_SLACK_NS <= hint_ns && is_absent(history, version + 1, true) &&
        is_absent(history, version + 1, false);
    return is_current ? version : 0;
}

typedef struct latest {
    uint64_t version;
    bool has_old_name;
    uint64_t last_seen;
    bool is_certain; /* every name so far was inverted and came in order, so none later is higher */
} latest;

static pennon_status keep_highest(void *user, const char *name, pennon_error *error) {
    (void)error;
    latest *found = user;
    uint64_t version = pn_version_of_name(name);
    if (version == 0) return PENNON_OK;
    bool is_inverted = strcspn(name, ".") == INVERTED_DIGITS;
    found->is_certain =
        is_inverted && (found->version == 0 || (found->is_certain && version < found->last_seen));
    found->last_seen = version;
    if (version > found->version) {
        found->version = version;
        found->has_old_name = !is_inverted;
    }
    return PENNON_OK;
}

/* An object store cannot vouch for a hint, but the first page of its listing is as quick. */
static pennon_status find_latest(const pn_history *history, bool may_use_hint, pn_buffer *scratch,
                                 latest *out, pennon_error *error) {
    may_use_hint = may_use_hint && !pn_location_is_remote(history->directory);
    *out = (latest){.version = may_use_hint ? hinted_latest(history, scratch) : 0};
    if (out->version) return PENNON_OK;
    const char *directory = NULL;
    PN_TRY(locate(history, "", &directory, error));
    return pn_store_list_start(history->store, directory, keep_highest, out, &out->is_certain,
                               error);
}

pennon_status pn_history_latest(const pn_history *history, uint64_t *out, pennon_error *error) {
    const pn_registry *registry = history->registry;
    latest found = {0};
    const char *location;
    pennon_status status = registry
                               ? registry->find(registry->user, history->branch, history->scratch,
                                                &found.version, &location, error)
                               : find_latest(history, false, NULL, &found, error);
    *out = status == PENNON_OK ? found.version : 0;
    return status == PENNON_NOT_FOUND ? PENNON_OK : status;
}

static pennon_status no_versions(const pn_history *history, pennon_error *error) {
    return pn_not_found(error, "there are no versions%s",
                        history->branch ? ", as when a branch is half made; create it again, or "
                                          "delete it"
                                        : "");
}

pennon_status pn_history_read_latest(const pn_history *history, pn_buffer *file, pn_manifest *out,
                                     pennon_error *error) {
    if (history->registry) return read_registered(history, 0, file, out, error);
    pennon_status status = PENNON_NOT_FOUND;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && status == PENNON_NOT_FOUND; attempt++) {
        latest found;
        PN_TRY(find_latest(history, attempt == 0, file, &found, error));
        if (found.version == 0) return no_versions(history, error);
        status = read_manifest(history, found.version, !found.has_old_name, file, out, error);
    }
    return status;
}

typedef struct time_label {
    char text[48];
} time_label;

static time_label name_time(int64_t time_ns) {
    time_label label = {""};
    int64_t fraction = time_ns % 1000000000;
    time_t seconds = time_ns / 1000000000 - (fraction < 0);
    struct tm parts;
    size_t size = gmtime_r(&seconds, &parts) ? strftime(label.text, 24, "%FT%T", &parts) : 0;
    (void)snprintf(label.text + size, sizeof label.text - size, ".%06dZ",
                   (int)((fraction < 0 ? fraction + 1000000000 : fraction) / 1000));
    return label;
}

/* Each commit follows the one before it, so a bisection is enough. */
pennon_status pn_history_read_as_of(const pn_history *history, int64_t time_ns, pn_buffer *file,
                                    pn_manifest *out, pennon_error *error) {
    pn_version_list list;
    PN_TRY(pn_history_list(history, &list, error));
    if (list.count == 0) return no_versions(history, error);
    size_t low = 0, high = list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        PN_TRY(pn_history_read(history, list.versions[middle], file, out, error));
        if (out->committed_ns / 1000 * 1000 <= time_ns) { /* listings show microseconds */
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == 0)
        return pn_not_found(error,
                            "no version was committed at or before %s; the oldest is version "
                            "%" PRIu64 ", of %s",
                            name_time(time_ns).text, out->version,
                            name_time(out->committed_ns).text);
    uint64_t found = list.versions[low - 1];
    PN_TRY(pn_history_read(history, found, file, out, error));
    bool is_before_gap = low < list.count && list.versions[low] != found + 1;
    if (is_before_gap && out->committed_ns / 1000 < time_ns / 1000)
        return pn_not_found(error,
                            "the versions between %" PRIu64 " and %" PRIu64 " have been cleaned "
                            "up, so the latest at %s is unknown; pin one of those two by number",
                            found, list.versions[low], name_time(time_ns).text);
    return PENNON_OK;
}

pennon_status pn_history_read_transaction(const pn_history *history, const pn_manifest *manifest,
                                          pn_buffer *file, pn_transaction *out,
                                          pennon_error *error) {
    *out = (pn_transaction){0};
    pn_bytes message;
    if (manifest->has_transaction) {
        if (!pn_manifest_section(manifest->file, manifest->transaction_section, &message))
            return pn_corrupt(error, "the transaction lies outside the manifest");
        return pn_transaction_parse(message, out, error);
    }
    if (manifest->transaction_file.size == 0) return PENNON_OK;
    const char *location;
    PN_TRY(pn_location_join(history->scratch, history->directory, pn_bytes_of("_transactions"),
                            &location, error));
    PN_TRY(
        pn_location_join(history->scratch, location, manifest->transaction_file, &location, error));
    pennon_status status = pn_store_read_all(history->store, location, NULL, file, error);
    if (status != PENNON_OK) return status == PENNON_NOT_FOUND ? PENNON_OK : status;
    return pn_transaction_parse(pn_buffer_bytes(file), out, error);
}
