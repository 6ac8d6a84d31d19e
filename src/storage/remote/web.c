/* Any web server. It is sent no credentials but those in the location itself. HTTP has no listings,
 * so a directory is read from the links of its index page. */
#include "storage/location.h"
#include "storage/remote/call.h"

static pennon_status prepare(pn_storage_call *call, pennon_error *error) {
    const char *path = pn_url_path(call->location);
    pn_text url = {0};
    pn_text_add_bytes(&url, call->location, (size_t)(path - call->location));
    pn_url_encode(&url, path, "/%?#&=+,;:@!$'()*");
    if (call->operation == PN_CALL_LIST) pn_text_add(&url, "/");
    call->request.url = pn_text_keep(&url, &call->arena);
    call->request.follows_redirects = true;
    return call->request.url ? PENNON_OK : pn_out_of_memory(error);
}

/* A link is relative, or a path from the root. */
static pennon_status visit_link(pn_storage_call *call, char *link, const pn_listing_page *page,
                                pennon_error *error) {
    if (strncmp(link, "./", 2) == 0) link += 2;
    if (strpbrk(link, "?#") || pn_location_scheme(link).size) return PENNON_OK;
    pn_percent_decode(link);
    const char *key =
        link[0] == '/' ? link + 1 : pn_arena_format(&call->arena, "%s%s", call->key, link);
    return key ? page->visit(page->user, &(pn_listed_key){.key = key}, error)
               : pn_out_of_memory(error);
}

static pennon_status read_page(pn_storage_call *call, pn_listing_page *page, pennon_error *error) {
    char *rest = (char *)call->reply.body.data;
    while ((rest = strcasestr(rest, "href=\""))) {
        rest += strlen("href=\"");
        char *link = strsep(&rest, "\"");
        if (!rest) break;
        PN_TRY(visit_link(call, link, page, error));
    }
    return PENNON_OK;
}

const pn_service pn_web_service = {.cloud = PN_WEB, .prepare = prepare, .read_page = read_page};
