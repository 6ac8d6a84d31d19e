#include "storage/cloud/keyring.h"

#include "base/text.h"
#include "storage/http/curl.h"
#include "storage/small_file.h"

enum { MOST_GRANTS = 64 };

/* It is the whole text and not a hash, which a plan could be made to match. */
pennon_status pn_settings_identify(pn_settings *settings, pn_cloud cloud, const char *const *files,
                                   size_t file_count, pennon_error *error) {
    pn_text text = {0};
    pn_text_format(&text, "%d %d", cloud, settings->may_use_ambient);
    for (int i = 0; i < PN_SETTING_COUNT; i++) {
        const char *value = settings->values[i];
        if (value) pn_text_format(&text, " %d:%zu:%s", i, strlen(value), value);
    }
    for (size_t i = 0; i < file_count; i++) {
        int64_t changed_ns = 0;
        if (!files[i]) continue;
        text.failed |= pn_small_file_changed(&settings->arena, files[i], &changed_ns) != PENNON_OK;
        pn_text_format(&text, " @%" PRId64 ":%zu:%s", changed_ns, strlen(files[i]), files[i]);
    }
    return pn_text_store(&text, &settings->arena, &settings->identity, error);
}

void pn_grant_release(pn_grant *grant) {
    if (!grant || !pn_refs_drop(&grant->refs)) return;
    pn_settings_release(grant->lease.current);
    pn_free(grant);
}

static void release_all(pn_grant *first) {
    for (pn_grant *next; first; first = next) {
        next = first->next;
        pn_grant_release(first);
    }
}

static pn_grant *create(const char *identity) {
    size_t size = strlen(identity) + 1;
    pn_grant *grant = pn_calloc(1, sizeof *grant + size);
    if (!grant) return NULL;
    grant->refs = 1;
    memcpy(grant->identity, identity, size);
    return grant;
}

pn_grant *pn_grant_find(pennon_context *context, const char *identity) {
    pn_network_lock();
    pn_grant **link = &context->grants;
    for (int passed = 1; *link && strcmp((*link)->identity, identity) != 0; passed++) {
        if (passed == MOST_GRANTS) {
            release_all(*link);
            *link = NULL;
        } else {
            link = &(*link)->next;
        }
    }
    pn_grant *grant = *link ? *link : create(identity);
    if (grant) {
        *link = grant->next;
        grant->next = context->grants;
        context->grants = grant;
        context->release_grants = release_all;
        pn_refs_add(&grant->refs);
    }
    pn_network_unlock();
    return grant;
}
