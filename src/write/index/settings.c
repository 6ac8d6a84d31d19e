/* The settings of a build, which come as text. */
#include "base/digits.h"
#include "index/file.h"
#include "write/index/builder.h"

static bool has_setting(const pn_index_builder *builder, const char *name) {
    for (const char *const *known = builder->settings; known && *known; known++) {
        if (strcmp(*known, name) == 0) return true;
    }
    return false;
}

static pennon_status refuse(const pn_index_builder *builder, const char *name,
                            pennon_error *error) {
    pn_text names = {0};
    for (const char *const *known = builder->settings; known && *known; known++)
        pn_text_format(&names, "%s%s", names.size ? ", " : "", *known);
    const pennon_status status =
        pn_invalid(error, "%s has no setting '%s'; it has %s", builder->type, name,
                   names.size ? pn_text_view(&names) : "none");
    pn_text_release(&names);
    return status;
}

pennon_status pn_index_settings_check(const pn_index_builder *builder,
                                      const pennon_option *settings, size_t count,
                                      pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!settings || !settings[i].key || !settings[i].value)
            return pn_invalid(error, "a setting lacks its name or its value");
        if (!has_setting(builder, settings[i].key)) return refuse(builder, settings[i].key, error);
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(settings[earlier].key, settings[i].key) == 0)
                return pn_invalid(error, "the setting '%s' is given twice", settings[i].key);
        }
    }
    return PENNON_OK;
}

const char *pn_index_setting(const pn_index_build *build, const char *name) {
    for (size_t i = 0; i < build->setting_count; i++) {
        if (strcmp(build->settings[i].key, name) == 0) return build->settings[i].value;
    }
    return NULL;
}

pennon_status pn_index_setting_number(const pn_index_build *build, const char *name, uint64_t least,
                                      uint64_t most, uint64_t *value, pennon_error *error) {
    const char *text = pn_index_setting(build, name);
    if (!text || pn_parse_digits(pn_bytes_of(text), least, most, value)) return PENNON_OK;
    return pn_invalid(error, "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                      name, least, most, text);
}

pennon_status pn_index_setting_kept(const pn_index_build *build, const char *name, const char *file,
                                    const char *key, uint64_t most, uint64_t *value,
                                    pennon_error *error) {
    if (!build->old) return pn_index_setting_number(build, name, 1, most, value, error);
    pn_workspace work;
    pn_workspace_init(&work, build->table->context->memory);
    pn_index_file former;
    const pennon_status status =
        pn_index_file_open(build->old->table, build->old->model, file, &work, &former, error);
    if (status == PENNON_OK)
        (void)pn_parse_digits(pn_field_metadata(former.schema, key), 1, most, value);
    pn_index_file_close(&former);
    pn_workspace_release(&work);
    return pn_is_index_trouble(status) ? PENNON_OK : status;
}
