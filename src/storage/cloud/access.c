#include "storage/cloud/access.h"

#include "storage/service.h"

typedef struct renewal {
    pn_access *access;
    pn_cloud cloud;
} renewal;

/* Names such as "token" and "endpoint" mean something in each cloud. They are for the table's, and
 * not for another that a base path names. False if memory ran out. */
static bool drop_foreign(const renewal *r, pn_arena *arena, pn_option_list *list) {
    const pn_service *home = r->access->home ? pn_service_for(r->access->home) : NULL;
    if (!home || home->cloud == r->cloud) return true;
    pennon_option *kept = PN_NEW(arena, pennon_option, list->count);
    size_t count = 0;
    for (size_t i = 0; kept && i < list->count; i++) {
        if (!pn_option_is_of(home->cloud, list->items[i].key)) kept[count++] = list->items[i];
    }
    *list = (pn_option_list){kept, count};
    return kept != NULL;
}

static pennon_status read_settings(const renewal *r, pn_option_list vended, pn_settings **out,
                                   pennon_error *error) {
    pn_arena arena = {0};
    pn_option_list given = r->access->given;
    pennon_status status = drop_foreign(r, &arena, &given) && drop_foreign(r, &arena, &vended)
                               ? pn_settings_read(r->cloud, given, vended, out, error)
                               : pn_out_of_memory(error);
    pn_arena_release(&arena);
    return status;
}

static pennon_status ask_vendor(const renewal *r, pn_settings **out, pennon_error *error) {
    const pn_vendor *vendor = &r->access->vendor;
    pn_arena arena = {0};
    pn_option_list vended = {0};
    pennon_status status = vendor->fetch(vendor->user, &arena, &vended.items, &vended.count, error);
    if (status == PENNON_OK) status = read_settings(r, vended, out, error);
    pn_arena_release(&arena);
    return pn_error_add_context(error, status, "renewing the catalog's credentials");
}

static pennon_status renew_settings(void *user, pn_settings **out, pennon_error *error) {
    const renewal *r = user;
    const pn_access *access = r->access;
    bool can_ask = access->vendor.fetch && r->cloud != PN_WEB;
    if (can_ask && access->settings[r->cloud].current) return ask_vendor(r, out, error);
    PN_TRY(read_settings(r, access->vended, out, error));
    if (!can_ask) (*out)->expires_ms = 0; /* the server will say so */
    if (!(*out)->expires_ms || pn_now_ms() < (*out)->expires_ms) return PENNON_OK;
    pn_settings_release(*out);
    *out = NULL;
    return ask_vendor(r, out, error);
}

pennon_status pn_access_settings(pn_access *access, pn_cloud cloud, pn_settings **out,
                                 pennon_error *error) {
    return pn_lease_get(&access->settings[cloud], renew_settings, &(renewal){access, cloud}, out,
                        error);
}

void pn_access_release(pn_access *access) {
    for (int cloud = 0; cloud < PN_CLOUD_COUNT; cloud++) {
        pn_settings_release(access->settings[cloud].current);
        pn_settings_release(access->credentials[cloud].current);
    }
    if (access->vendor.release) access->vendor.release(access->vendor.user);
}
