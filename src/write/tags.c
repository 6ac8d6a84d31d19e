#include "write/tags.h"

#include <time.h>

#include "storage/location.h"
#include "write/ref_file.h"

pennon_status pn_tag_check_name(const char *name, pennon_error *error) {
    if (!name) return pn_invalid(error, "the tag's name is NULL");
    if (pn_is_ref_name(name, false)) return PENNON_OK;
    return pn_invalid(error, "'%.200s' cannot name a tag: " PN_REF_NAME_RULE, name);
}

static pennon_status taken(const pn_table *table, const char *name, pn_ref ref,
                           pennon_error *error) {
    return pn_invalid(error,
                      "the tag '%s' of %s already exists, and names version %" PRIu64
                      "%s%s; replace or delete it, or choose another name",
                      name, pn_location_name(table->uri).text, ref.version,
                      ref.branch ? " of the branch " : "", ref.branch ? ref.branch : "");
}

static pennon_status check_unused(const pn_table *table, const char *name, pennon_error *error) {
    const char *location;
    int64_t changed_ns;
    PN_TRY(pn_ref_locate(table, PN_TAG, name, &location, error));
    pennon_status status = pn_store_changed(table->store, location, &changed_ns, error);
    pn_ref ref;
    if (status == PENNON_OK) status = pn_ref_read(table, PN_TAG, name, &ref, error);
    if (status == PENNON_OK) return taken(table, name, ref, error);
    return status == PENNON_NOT_FOUND ? PENNON_OK : status;
}

pennon_status pn_tag_check_unused(const pn_branch *table, const char *name, pennon_error *error) {
    pn_arena scratch = {0};
    pennon_status status = pn_tag_check_name(name, error);
    if (status == PENNON_OK)
        status = check_unused(&(pn_table){table->store, &scratch, table->uri}, name, error);
    pn_arena_release(&scratch);
    return status;
}

static json_t *time_now(void) {
    char text[32] = "";
    const time_t now = time(NULL);
    struct tm parts;
    if (gmtime_r(&now, &parts)) (void)strftime(text, sizeof text, "%FT%TZ", &parts);
    return json_string(text);
}

/* Takes `former`, which may be NULL, and keeps what else that holds. */
static json_t *describe(json_t *former, const pn_snapshot *version) {
    json_t *tag = former ? former : pn_json_put(json_object(), "createdAt", time_now());
    tag = pn_json_put(tag, "updatedAt", time_now());
    tag = pn_json_put(tag, "branch", pn_json_text(version->branch));
    tag = pn_json_put(tag, "version", json_integer((json_int_t)version->version));
    return pn_json_put(tag, "manifestSize", json_integer((json_int_t)version->manifest.size));
}

static pennon_status put(const pn_table *table, const pn_snapshot *version, const char *name,
                         pn_tag_mode mode, pennon_error *error) {
    if (mode == PN_TAG_ANY) {
        json_t *former;
        PN_TRY(pn_ref_file_read(table, PN_TAG, name, &former, error));
        return pn_ref_file_replace(table, PN_TAG, name, describe(former, version), error);
    }
    if (mode == PN_TAG_NEW) PN_TRY(check_unused(table, name, error));
    bool exists;
    PN_TRY(pn_ref_file_create(table, PN_TAG, name, describe(NULL, version), &exists, error));
    if (!exists) return PENNON_OK;
    pn_ref ref;
    PN_TRY(pn_ref_read(table, PN_TAG, name, &ref, error));
    return mode == PN_TAG_NEW_OR_SAME && pn_ref_is(ref, version) ? PENNON_OK
                                                                 : taken(table, name, ref, error);
}

pennon_status pn_tag_put(const pn_snapshot *version, const char *name, pn_tag_mode mode,
                         pennon_error *error) {
    PN_TRY(pn_tag_check_name(name, error));
    pn_arena scratch = {0};
    pennon_status status =
        put(&(pn_table){version->store, &scratch, version->uri}, version, name, mode, error);
    pn_arena_release(&scratch);
    return status;
}

pennon_status pn_tag_delete(const pn_branch *table, const char *name, pennon_error *error) {
    if (!name) return pn_tag_check_name(name, error);
    pn_arena scratch = {0};
    pennon_status status =
        pn_ref_file_delete(&(pn_table){table->store, &scratch, table->uri}, PN_TAG, name, error);
    pn_arena_release(&scratch);
    return status;
}
