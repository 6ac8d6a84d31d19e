#include "plan/guards.h"

#include "catalog/catalog.h"

static const char *const GUARDS[PN_CLOUD_COUNT] = {[PN_S3] = "aws_use_ambient_credentials",
                                                   [PN_GCS] = "google_use_ambient_credentials",
                                                   [PN_AZURE] = "azure_use_ambient_credentials"};

typedef struct review {
    const char *owner;
    pn_option_list given;          /* the caller's */
    const pennon_catalog *catalog; /* the caller's, if the plan reads through it */
    bool diverts[PN_CLOUD_COUNT];
} review;

static bool says_the_same(pn_option_list options, pennon_option option) {
    for (size_t i = 0; i < options.count; i++) {
        if (strcmp(options.items[i].value, option.value) == 0 &&
            pn_options_replace((pn_option_list){&options.items[i], 1}, option.key))
            return true;
    }
    return false;
}

static bool has_secrets(pn_cloud cloud, pn_option_list options) {
    for (size_t i = 0; i < options.count; i++) {
        const pn_known_option *known = pn_option_find(cloud, options.items[i].key, NULL);
        if (known && (pn_setting_gives_credentials(known->setting) || known->traits & PN_SECRET ||
                      known->setting == PN_SET_HEADER))
            return true;
    }
    return false;
}

/* A caller who gives credentials can see the plan's endpoint, or give another. Nobody can be
 * expected to think of a proxy, or of one base path's endpoint. */
static pennon_status review_option(review *self, pn_cloud cloud, pennon_option option,
                                   pennon_error *error) {
    if (!pn_option_diverts(cloud, option) || pn_options_replace(self->given, option.key) ||
        (self->catalog && says_the_same(self->catalog->storage, option)))
        return PENNON_OK;
    self->diverts[cloud] = true;
    const pn_known_option *known = pn_option_find(cloud, option.key, NULL);
    bool is_evident = known->traits & PN_PUBLIC && !pn_option_scope(option.key).size;
    if (!self->catalog && (is_evident || !has_secrets(cloud, self->given))) return PENNON_OK;
    return pn_invalid(error,
                      "the %s's storage option %.100s would decide who is sent %s credentials; "
                      "give that option here too",
                      self->owner, option.key, self->catalog ? "the catalog's" : "your");
}

static pennon_status review_options(review *self, pn_option_list options, pn_arena *arena,
                                    pennon_error *error) {
    pn_option_list all;
    PN_TRY(pn_options_layer(arena, options, self->given, &all, error));
    for (size_t i = 0; i < all.count - self->given.count; i++) {
        for (pn_cloud cloud = PN_S3; cloud < PN_CLOUD_COUNT; cloud++)
            PN_TRY(review_option(self, cloud, all.items[i], error));
    }
    return PENNON_OK;
}

static pennon_status review_own_catalog(review *self, const pennon_catalog *catalog,
                                        pn_arena *arena, pennon_error *error) {
    if (catalog->connection->policy.certificate_file)
        return pn_invalid(error,
                          "the %s's catalog would sign in with a certificate from this "
                          "machine's files; give the catalog here",
                          self->owner);
    return review_options(self, catalog->storage, arena, error);
}

pennon_status pn_plan_storage_options(const pn_pin *pin, const char *owner, bool is_trusted,
                                      const pennon_execute_options *caller, pn_arena *arena,
                                      pn_option_list *out, pennon_error *error) {
    pn_option_list own = {pin->options, pin->option_count};
    review self = {.owner = owner,
                   .given = {caller->storage_options, caller->storage_option_count},
                   .catalog = pin->catalog ? caller->catalog : NULL};
    if (!is_trusted) {
        PN_TRY(review_options(&self, own, arena, error));
        if (pin->catalog && !self.catalog)
            PN_TRY(review_own_catalog(&self, pin->catalog, arena, error));
    }
    pennon_option *guarded = PN_NEW(arena, pennon_option, own.count + PN_CLOUD_COUNT);
    if (!guarded) return pn_out_of_memory(error);
    pn_copy(guarded, own.items, own.count * sizeof *guarded);
    size_t count = own.count;
    for (pn_cloud cloud = PN_S3; cloud < PN_CLOUD_COUNT; cloud++) {
        if (self.diverts[cloud]) guarded[count++] = (pennon_option){GUARDS[cloud], "false"};
    }
    return pn_options_layer(arena, (pn_option_list){guarded, count}, self.given, out, error);
}
