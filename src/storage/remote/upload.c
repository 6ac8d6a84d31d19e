/* An object that fits one part is one PUT. A larger one goes in parts, which are numbered as they
 * fill and sent by the waiting pool while the caller fills the next.
 *
 * Each upload holds the part that it fills. Beyond those, the parts under way in a whole store stay
 * within the context's memory budget: when it is spent, the caller waits for its oldest part, or
 * sends the new one itself. */
#include "storage/remote/upload.h"

#include <stdlib.h>

#include "base/uuid.h"
#include "runtime/cancel_scope.h"
#include "storage/remote/call.h"

enum {
    DEFAULT_PART_SIZE = 8 << 20,
    LARGEST_PART_SIZE = 1 << 30,
    MOST_PARTS_UNDER_WAY = 16,
    MOST_PARTS = 10000,
    /* R2 wants parts of one size, so they grow only where the object would not fit otherwise. */
    PARTS_OF_FIRST_SIZE = 5000,
    PARTS_OF_EACH_LATER_SIZE = 1000,
    POLL_MS = 1,
};

typedef struct part {
    pn_job job;
    pn_buffer bytes;
    pn_storage_call call;
    atomic_bool is_taken, is_sent; /* by the pool or by the caller */
    size_t charge;                 /* to the store's bytes_uploading */
    pennon_status status;
    pennon_error error;
} part;

typedef struct remote_upload {
    pn_upload base;
    pn_store *store;
    pn_access *access;
    const char *location;
    pn_arena arena;
    size_t first_part_size;
    pn_buffer filling;
    const char *id; /* NULL until the first part, and again once they are joined */
    /* The caller's own scope may end before a part has been sent. */
    atomic_bool is_stopping;
    pn_cancel_scope cancel_scope;
    size_t started, collected; /* those in between are under way */
    pn_buffer receipts;
    part parts[MOST_PARTS_UNDER_WAY];
} remote_upload;

pennon_status pn_remote_put(pn_store *store, const char *location, pn_bytes content,
                            pennon_error *error) {
    pn_storage_call call = pn_call_for(store, location, PN_CALL_PUT);
    call.request.body = content;
    pennon_status status = pn_call_send(&call, error);
    pn_call_release(&call);
    return status;
}

static pn_storage_call call_for(const remote_upload *self, pn_call_kind operation) {
    pn_storage_call call = pn_call_for(self->store, self->location, operation);
    call.upload_id = self->id;
    return call;
}

static pennon_status read_part_size(remote_upload *self, pennon_error *error) {
    pn_storage_call call = call_for(self, PN_CALL_PUT);
    pennon_status status = pn_call_resolve(&call, error);
    const char *size = status == PENNON_OK ? call.settings->values[PN_SET_PART_SIZE] : NULL;
    self->first_part_size = size ? strtoull(size, NULL, 10) : DEFAULT_PART_SIZE;
    pn_call_release(&call);
    if (self->first_part_size == 0 || self->first_part_size > LARGEST_PART_SIZE)
        return pn_invalid(error,
                          "the storage option upload_part_size must be from 1 byte to 1 GiB");
    return status;
}

pennon_status pn_remote_begin(pn_store *store, const char *location, pn_upload **out,
                              pennon_error *error) {
    remote_upload *self = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    *out = &self->base;
    self->store = store;
    self->access = pn_store_access(store);
    self->location = location;
    self->filling.memory = self->access->context->memory;
    self->cancel_scope.cancelled = &self->is_stopping;
    return read_part_size(self, error);
}

static pennon_status read_id(remote_upload *self, pn_storage_call *call, pennon_error *error) {
    const pn_xml *root = NULL;
    PN_TRY(pn_xml_parse((const char *)call->reply.body.data, &self->arena, &root, error));
    const char *id = pn_xml_text(root, "UploadId");
    if (!id || !id[0]) return pn_fail(error, PENNON_STORAGE, "the reply names no upload");
    self->id = id;
    return PENNON_OK;
}

static pennon_status begin_parts(remote_upload *self, pennon_error *error) {
    pn_storage_call call = call_for(self, PN_CALL_BEGIN_PARTS);
    if (!call.service->tracks_uploads) {
        uint8_t random[PN_UUID_BYTES];
        PN_TRY(pn_uuid_generate(random, error));
        self->id = pn_arena_strdup(&self->arena, pn_uuid_print(random).text);
        return self->id ? PENNON_OK : pn_out_of_memory(error);
    }
    pennon_status status = pn_call_send(&call, error);
    if (status == PENNON_OK) status = read_id(self, &call, error);
    pn_call_release(&call);
    return status;
}

static bool send_part(pn_job *job) {
    part *self = (part *)job;
    if (atomic_exchange(&self->is_taken, true)) return false;
    self->status = pn_call_send(&self->call, &self->error);
    self->is_sent = true;
    return false;
}

static part *oldest_part(remote_upload *self) {
    return &self->parts[self->collected % MOST_PARTS_UNDER_WAY];
}

static void release_oldest(remote_upload *self) {
    part *oldest = oldest_part(self);
    pn_pool_withdraw(self->access->context->waiting_pool, &oldest->job);
    pn_call_release(&oldest->call);
    pn_buffer_release(&oldest->bytes);
    self->access->bytes_uploading -= oldest->charge;
    self->collected++;
}

static pennon_status keep_receipt(remote_upload *self, const pn_storage_call *call,
                                  pennon_error *error) {
    if (call->service->tracks_uploads && !call->reply.header[0])
        return pn_fail(error, PENNON_STORAGE, "the server gave a part no ETag");
    pn_part_receipt receipt = {pn_arena_strdup(&self->arena, call->reply.header),
                               pn_arena_strdup(&self->arena, call->checksum ? call->checksum : "")};
    if (!receipt.tag || !receipt.checksum) return pn_out_of_memory(error);
    return pn_buffer_append(&self->receipts, &receipt, sizeof receipt, error);
}

/* Sends it here if the pool has not started on it. */
static pennon_status collect_oldest(remote_upload *self, pennon_error *error) {
    part *oldest = oldest_part(self);
    send_part(&oldest->job);
    while (!oldest->is_sent) PN_TRY(pn_sleep(POLL_MS, error));
    if (oldest->status != PENNON_OK) {
        if (error) *error = oldest->error;
        return pn_error_add_context(error, oldest->status, "part %zu", oldest->call.part_number);
    }
    PN_TRY(keep_receipt(self, &oldest->call, error));
    release_oldest(self);
    return PENNON_OK;
}

static bool try_charge(pn_access *access, size_t size) {
    size_t before = atomic_fetch_add(&access->bytes_uploading, size);
    if (pn_within(before, size, access->context->memory_bytes)) return true;
    access->bytes_uploading -= size;
    return false;
}

/* Collects parts until there is room for one more. *charge stays 0 if the budget has none even
 * then. */
static pennon_status make_room(remote_upload *self, size_t *charge, pennon_error *error) {
    for (;;) {
        size_t under_way = self->started - self->collected;
        bool must_collect =
            under_way == MOST_PARTS_UNDER_WAY || (under_way && oldest_part(self)->is_sent);
        if (!must_collect && try_charge(self->access, self->filling.size)) {
            *charge = self->filling.size;
            return PENNON_OK;
        }
        if (under_way == 0) return PENNON_OK;
        PN_TRY(collect_oldest(self, error));
    }
}

static pennon_status start_part(remote_upload *self, pennon_error *error) {
    if (self->started == MOST_PARTS)
        return pn_unsupported(error, PENNON_REASON_LIMIT,
                              "it needs over %d parts; raise upload_part_size", MOST_PARTS);
    if (!self->id) PN_TRY(begin_parts(self, error));
    size_t charge = 0;
    PN_TRY(make_room(self, &charge, error));
    part *next = &self->parts[self->started++ % MOST_PARTS_UNDER_WAY];
    *next = (part){.job.run = send_part,
                   .bytes = self->filling,
                   .call = call_for(self, PN_CALL_PUT_PART),
                   .charge = charge};
    next->call.part_number = self->started;
    next->call.request.body = pn_buffer_bytes(&next->bytes);
    next->call.request.wanted_header = "etag";
    self->filling = (pn_buffer){.memory = next->bytes.memory};
    if (!charge) return collect_oldest(self, error);
    const pn_cancel_scope *callers = pn_cancel_scope_swap(&self->cancel_scope);
    pn_pool_submit(self->access->context->waiting_pool, &next->job);
    pn_cancel_scope_swap(callers);
    return PENNON_OK;
}

static size_t part_size(const remote_upload *self) {
    if (self->started < PARTS_OF_FIRST_SIZE) return self->first_part_size;
    size_t doublings = 1 + (self->started - PARTS_OF_FIRST_SIZE) / PARTS_OF_EACH_LATER_SIZE;
    return pn_min(self->first_part_size << doublings, LARGEST_PART_SIZE);
}

pennon_status pn_remote_append(pn_upload *upload, pn_bytes bytes, pennon_error *error) {
    remote_upload *self = (remote_upload *)upload;
    while (bytes.size) {
        if (self->filling.size == part_size(self)) PN_TRY(start_part(self, error));
        size_t room = part_size(self) - self->filling.size, size = pn_min(bytes.size, room);
        PN_TRY(pn_buffer_reserve(&self->filling, self->started ? room : size, error));
        PN_TRY(pn_buffer_append(&self->filling, bytes.data, size, error));
        bytes = (pn_bytes){bytes.data + size, bytes.size - size};
    }
    return PENNON_OK;
}

static pennon_status send_list(remote_upload *self, pn_storage_call *call, pennon_error *error) {
    PN_TRY(pn_call_resolve(call, error));
    pn_text body = {0};
    call->service->list_parts(call, (const pn_part_receipt *)self->receipts.data, self->collected,
                              &body);
    const char *text;
    PN_TRY(pn_text_store(&body, &call->arena, &text, error));
    call->request.body = pn_bytes_of(text);
    PN_TRY(pn_call_send(call, error));
    /* A reply that was cut short after its status has not said how it ended. */
    const pn_xml *root = NULL;
    if (!call->service->tracks_uploads) return PENNON_OK;
    pennon_status status =
        pn_xml_parse((const char *)call->reply.body.data, &call->arena, &root, error);
    call->reply.is_in_doubt |= status != PENNON_OK;
    return status;
}

/* A retry that follows a lost reply finds the upload gone, and then the object tells. */
static pennon_status join_parts(remote_upload *self, pennon_error *error) {
    pn_storage_call call = call_for(self, PN_CALL_JOIN_PARTS);
    pennon_status status = send_list(self, &call, error);
    uint64_t size = 0;
    if (status != PENNON_OK && call.reply.is_in_doubt &&
        pn_remote_measure(self->store, self->location, &size, NULL) == PENNON_OK &&
        size == self->base.size)
        status = PENNON_OK;
    pn_call_release(&call);
    if (status == PENNON_OK) self->id = NULL;
    return status;
}

pennon_status pn_remote_finish(pn_upload *upload, pennon_error *error) {
    remote_upload *self = (remote_upload *)upload;
    if (self->started == 0)
        return pn_remote_put(self->store, self->location, pn_buffer_bytes(&self->filling), error);
    PN_TRY(start_part(self, error));
    while (self->collected < self->started) PN_TRY(collect_oldest(self, error));
    return join_parts(self, error);
}

/* Azure has no such request, and drops blocks that were never joined after a week. */
static void abort_parts(const remote_upload *self) {
    pn_storage_call call = call_for(self, PN_CALL_ABORT_PARTS);
    call.is_last_effort = true;
    pennon_status ignored = call.service->tracks_uploads ? pn_call_send(&call, NULL) : PENNON_OK;
    (void)ignored;
    pn_call_release(&call);
}

void pn_remote_close(pn_upload *upload) {
    remote_upload *self = (remote_upload *)upload;
    self->is_stopping = true;
    while (self->collected < self->started) release_oldest(self);
    pn_buffer_release(&self->filling);
    if (self->id) abort_parts(self);
    pn_buffer_release(&self->receipts);
    pn_arena_release(&self->arena);
    pn_free(self);
}
