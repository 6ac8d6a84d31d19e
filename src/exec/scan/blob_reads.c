#include "exec/scan/blob_reads.h"

#include <stdlib.h>

#include "runtime/parallel.h"
#include "storage/checksums.h"
#include "storage/location.h"

/* Unless it is one blob. Larger requests would leave connections and cores idle. */
enum { MOST_REQUEST_BYTES = 1 << 20 };

typedef struct wanted {
    pn_blob_place *place;
    uint8_t *into;
} wanted;

typedef struct reading {
    pn_run *run;
    const pn_snapshot *snapshot;
    wanted *blobs; /* those that have a location, by that and then by position */
    size_t count;
    size_t *starts; /* in `blobs`, of each file and later of each request; the last is `count` */
    size_t limit;
    atomic_uint_fast64_t bytes; /* of the blobs whose size is known */
} reading;

static int compare_places(const void *a, const void *b) {
    const pn_blob_place *left = ((const wanted *)a)->place, *right = ((const wanted *)b)->place;
    const int order = strcmp(left->location, right->location);
    return order ? order : (left->position > right->position) - (left->position < right->position);
}

static bool share_file(const wanted *a, const wanted *b) {
    return strcmp(a->place->location, b->place->location) == 0;
}

static pennon_status count_bytes(reading *self, uint64_t size, pennon_error *error) {
    if (size > self->limit || atomic_fetch_add(&self->bytes, size) > self->limit - size)
        return pn_batch_full(error);
    return PENNON_OK;
}

static void count_traffic(pn_run *run, const pn_traffic *traffic) {
    run->bytes_read += traffic->bytes;
    run->requests += traffic->requests;
}

static pennon_status settle(reading *self, pn_object *object, const wanted *blobs, size_t count,
                            pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        PN_TRY(pn_blob_settle(blobs[i].place, pn_object_size(object), error));
        if (blobs[i].place->is_whole) PN_TRY(count_bytes(self, blobs[i].place->size, error));
    }
    const pn_blob_place *first = blobs[0].place, *last = blobs[count - 1].place;
    if (!pn_location_is_remote(first->location)) return PENNON_OK;
    const pn_read all = {first->position, last->position + last->size - first->position, NULL};
    return pn_object_load_sums(object, all, error);
}

/* Learns a file's size and loads its checksums, once for all its requests. */
static pennon_status measure_file(void *user, size_t file, pennon_error *error) {
    reading *self = user;
    const wanted *blobs = &self->blobs[self->starts[file]];
    pn_traffic traffic = {0};
    pn_object *object;
    PN_TRY(pn_blob_open_file(self->snapshot, blobs->place, &traffic, &object, error));
    const pennon_status status =
        settle(self, object, blobs, self->starts[file + 1] - self->starts[file], error);
    pn_object_close(object);
    count_traffic(self->run, &traffic);
    return status;
}

static pennon_status read_span(const reading *self, pn_object *object, const wanted *blobs,
                               size_t count, pennon_error *error) {
    const uint64_t start = blobs[0].place->position;
    if (count == 1)
        return pn_object_read_ranges(object, &(pn_read){start, blobs->place->size, blobs->into}, 1,
                                     error);
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++)
        end = pn_max(end, blobs[i].place->position + blobs[i].place->size);
    pn_buffer span = {.memory = self->run->context->memory};
    const pennon_status status = pn_object_read(object, start, end - start, &span, error);
    for (size_t i = 0; status == PENNON_OK && i < count; i++)
        pn_copy(blobs[i].into, span.data + (blobs[i].place->position - start),
                blobs[i].place->size);
    pn_buffer_release(&span);
    return status;
}

static pennon_status read_request(void *user, size_t request, pennon_error *error) {
    const reading *self = user;
    const wanted *blobs = &self->blobs[self->starts[request]];
    PN_TRY(pn_run_check(self->run, error));
    pn_traffic traffic = {0};
    pn_object *object;
    PN_TRY(pn_blob_open_file(self->snapshot, blobs->place, &traffic, &object, error));
    const pennon_status status =
        read_span(self, object, blobs, self->starts[request + 1] - self->starts[request], error);
    pn_object_close(object);
    count_traffic(self->run, &traffic);
    return pn_error_add_context(error, status, "reading a blob in %s",
                                pn_location_name(blobs->place->location).text);
}

/* These two fill `starts`, and return how many groups there are. */

static size_t list_files(reading *self) {
    size_t files = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (i == 0 || !share_file(&self->blobs[i - 1], &self->blobs[i])) self->starts[files++] = i;
    }
    self->starts[files] = self->count;
    return files;
}

/* *skipped becomes the bytes between blobs that they read too. */
static size_t list_requests(reading *self, uint64_t remote_gap, uint64_t *skipped) {
    enum { LOCAL_GAP = 4 << 10 };
    size_t requests = 0;
    uint64_t start = 0, end = 0;
    *skipped = 0;
    for (size_t i = 0; i < self->count; i++) {
        const pn_blob_place *place = self->blobs[i].place;
        const uint64_t gap = pn_location_is_remote(place->location) ? remote_gap : LOCAL_GAP;
        const uint64_t its_end = place->position + place->size;
        if (i == 0 || !share_file(&self->blobs[i - 1], &self->blobs[i]) ||
            place->position > end + gap || its_end - start > MOST_REQUEST_BYTES) {
            self->starts[requests++] = i;
            start = end = place->position;
        }
        if (place->position > end) *skipped += place->position - end;
        end = pn_max(end, its_end);
    }
    self->starts[requests] = self->count;
    return requests;
}

/* Requests go out in rounds of one for each waiting thread, and a round takes as long whether it is
 * full or not. So wider gaps are read through where that saves a round for fewer bytes than twice
 * PN_REMOTE_GAP for each thread, and than the blobs themselves have. */
static size_t plan_requests(reading *self, bool is_remote) {
    const uint64_t round_cost = (uint64_t)PN_MOST_WAITING_THREADS * 2 * PN_REMOTE_GAP;
    uint64_t best_gap = PN_REMOTE_GAP, best_cost = UINT64_MAX, skipped;
    for (uint64_t gap = best_gap; is_remote && gap < MOST_REQUEST_BYTES; gap += gap / 4) {
        const size_t rounds =
            pn_div_up(list_requests(self, gap, &skipped), PN_MOST_WAITING_THREADS);
        const uint64_t cost = rounds * round_cost + skipped;
        if (gap > PN_REMOTE_GAP && skipped > self->bytes) break;
        if (cost < best_cost) best_gap = gap, best_cost = cost;
        if (rounds == 1) break;
    }
    return list_requests(self, best_gap, &skipped);
}

/* Gives each place its row in `out`, and room for its bytes. */
static pennon_status lay_out(const pn_blob_place *places, size_t count, uint64_t bytes,
                             pn_array *out, pennon_error *error) {
    PN_TRY(pn_array_reserve_values(out, bytes, error));
    for (size_t i = 0; i < count; i++) {
        if (places[i].is_null) {
            PN_TRY(pn_array_append_nulls(out, 1, error));
            continue;
        }
        const uint64_t end = out->values.size += places[i].size;
        PN_TRY(pn_buffer_append(&out->offsets, &end, sizeof end, error));
        PN_TRY(pn_array_grow(out, 1, error));
    }
    return PENNON_OK;
}

/* Without a pool, on this thread alone. */
static pennon_status for_each(pn_pool *pool, size_t count, pn_item_fn run, reading *self,
                              pennon_error *error) {
    if (pool) return pn_parallel_for(pool, count, run, self, error);
    for (size_t i = 0; i < count; i++) PN_TRY(run(self, i, error));
    return PENNON_OK;
}

/* Without `out` it ends once the places are settled. */
static pennon_status read_all(reading *self, pn_blob_place *places, size_t count, pn_array *out,
                              pennon_error *error) {
    const pennon_context *context = self->run->context;
    pn_pool *pool = self->run->threads > 1 ? context->pool : NULL;
    for (size_t i = 0; i < count; i++) {
        if (!places[i].location) continue;
        /* A lone blob is checked against its file first, since its size may be damaged. */
        if (out && count > 1) PN_TRY(count_bytes(self, places[i].size, error));
        if (pn_location_is_remote(places[i].location)) pool = context->waiting_pool;
        self->blobs[self->count++].place = &places[i];
    }
    qsort(self->blobs, self->count, sizeof *self->blobs, compare_places);
    PN_TRY(for_each(pool, list_files(self), measure_file, self, error));
    if (!out) return PENNON_OK;
    PN_TRY(lay_out(places, count, count == 1 ? places->size : self->bytes, out, error));
    for (size_t i = 0; out->values.size && i < self->count; i++) {
        const size_t row = (size_t)(self->blobs[i].place - places);
        self->blobs[i].into = out->values.data + pn_array_offset(out, row);
    }
    if (out->values.size == 0) return PENNON_OK;
    return for_each(pool, plan_requests(self, pool == context->waiting_pool), read_request, self,
                    error);
}

pennon_status pn_blobs_read(pn_run *run, const pn_snapshot *snapshot, pn_blob_place *places,
                            size_t count, pn_array *out, pennon_error *error) {
    reading self = {.run = run,
                    .snapshot = snapshot,
                    .blobs = pn_calloc(count + 1, sizeof *self.blobs),
                    .starts = pn_calloc(count + 1, sizeof *self.starts),
                    .limit = out ? out->limit : SIZE_MAX};
    const pennon_status status = self.blobs && self.starts
                                     ? read_all(&self, places, count, out, error)
                                     : pn_out_of_memory(error);
    pn_free(self.blobs);
    pn_free(self.starts);
    return status;
}

pennon_status pn_blobs_settle(pn_run *run, const pn_snapshot *snapshot, pn_blob_place *places,
                              size_t count, pennon_error *error) {
    return pn_blobs_read(run, snapshot, places, count, NULL, error);
}
