/* Reading objects behind HTTP. Each range is one request; an open object is only a name and a size.
 */
#include "storage/backend.h"
#include "storage/remote/list.h"

typedef struct remote_object {
    pn_object base;
    pn_store *store;
} remote_object;

/* store.c counts a request for each read; `counted` says whether it has. */
static void end_call(pn_storage_call *call, pn_traffic *traffic, bool counted) {
    if (traffic && call->reply.attempts > counted)
        __atomic_fetch_add(&traffic->requests, call->reply.attempts - counted, __ATOMIC_RELAXED);
    pn_call_release(call);
}

/* By its first byte, since a HEAD's refusal has no reason in it, and a signed URL is for GET alone.
 */
static pennon_status measure(pn_store *store, const char *location, pn_traffic *traffic,
                             uint64_t *size, pennon_error *error) {
    uint8_t first = 0;
    pn_storage_call call = pn_call_for(store, location, PN_CALL_GET);
    call.request.range = (pn_http_range){0, 1, .into = &first};
    pennon_status status = pn_call_send(&call, error);
    *size = call.reply.status == 416 ? 0 : call.reply.total_size;
    if (status == PENNON_OK && *size > INT64_MAX)
        status = pn_fail(error, PENNON_STORAGE, "the server does not tell the file's size");
    end_call(&call, traffic, false);
    return status;
}

pennon_status pn_remote_measure(pn_store *store, const char *location, uint64_t *size,
                                pennon_error *error) {
    return measure(store, location, NULL, size, error);
}

pennon_status pn_remote_name_server(pn_store *store, const char *location, pn_text *out,
                                    pennon_error *error) {
    static const pn_setting NAMING[] = {PN_SET_ENDPOINT, PN_SET_REGION, PN_SET_ACCOUNT,
                                        PN_SET_EMULATOR, PN_SET_EMULATOR_URL};
    pn_storage_call call = pn_call_for(store, location, PN_CALL_GET);
    pennon_status status = pn_call_resolve(&call, error);
    for (size_t i = 0; status == PENNON_OK && i < PN_COUNT(NAMING); i++) {
        const char *value = call.settings->values[NAMING[i]];
        pn_text_format(out, "\n%s", value ? value : "");
    }
    pn_call_release(&call);
    return status;
}

static pennon_status open_object(pn_store *store, const char *location, uint64_t size,
                                 pn_traffic *traffic, pn_object **out, pennon_error *error) {
    if (size == 0) PN_TRY(measure(store, location, traffic, &size, error));
    remote_object *object = pn_malloc(sizeof *object);
    if (!object) return pn_out_of_memory(error);
    *object = (remote_object){.base.size = size, .store = store};
    *out = &object->base;
    return PENNON_OK;
}

static void close_object(pn_object *object) { pn_free(object); }

static pennon_status read_range(pn_object *object, pn_http_range range, pennon_error *error) {
    pn_storage_call call =
        pn_call_for(((remote_object *)object)->store, object->location, PN_CALL_GET);
    call.request.range = range;
    pennon_status status = pn_call_send(&call, error);
    if (status == PENNON_OK && call.reply.range_filled < range.size)
        status = pn_corrupt(error, "the file is cut short; it should have %" PRIu64 " bytes",
                            object->size);
    end_call(&call, object->traffic, true);
    return status;
}

static pennon_status read_ranges(pn_object *object, const pn_read *reads, size_t count,
                                 pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (reads[i].size)
            PN_TRY(read_range(
                object, (pn_http_range){reads[i].offset, reads[i].size, .into = reads[i].into},
                error));
    }
    return PENNON_OK;
}

static pennon_status stream(pn_object *object, uint64_t offset, size_t size, pn_sink *sink,
                            pennon_error *error) {
    return read_range(object, (pn_http_range){offset, size, .sink = sink}, error);
}

static pennon_status read_all(pn_store *store, const char *location, pn_traffic *traffic,
                              pn_buffer *into, pennon_error *error) {
    pn_storage_call call = pn_call_for(store, location, PN_CALL_GET);
    call.request.reply_limit = PN_LARGEST_WHOLE_FILE;
    call.reply.body = *into;
    pennon_status status = pn_call_send(&call, error);
    *into = call.reply.body;
    call.reply.body = (pn_buffer){0};
    if (status == PENNON_OK) pn_traffic_add(traffic, into->size);
    end_call(&call, traffic, status == PENNON_OK && into->size);
    return status;
}

static pennon_status note_entry(void *exists, const char *name, pennon_error *error) {
    (void)name, (void)error;
    *(bool *)exists = true;
    return PENNON_OK;
}

static pennon_status changed(pn_store *store, const char *location, int64_t *out_ns,
                             pennon_error *error) {
    *out_ns = 0;
    uint64_t size = 0;
    bool has_key = pn_url_path(location)[0], exists = false;
    pennon_status status =
        has_key ? measure(store, location, NULL, &size, error) : PENNON_NOT_FOUND;
    if (status != PENNON_NOT_FOUND) return status;
    PN_TRY(pn_remote_list(store, location, note_entry, &exists, &exists, error));
    return exists ? PENNON_OK : pn_not_found(error, "no such file");
}

const pn_backend pn_remote_backend = {
    .gap = PN_REMOTE_GAP,
    .is_remote = true,
    .open = open_object,
    .close = close_object,
    .read_ranges = read_ranges,
    .stream = stream,
    .read_all = read_all,
    .list = pn_remote_list,
    .changed = changed,
};
