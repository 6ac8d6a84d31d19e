#include "table/files.h"

#include "base/hash.h"

/* A UUID or a long number, and not a counter padded with zeros. */
static bool has_random_part(const char *name) {
    enum { SHORTEST = 16, FEWEST_DISTINCT = 6 };
    static const char DIGITS[] = "0123456789abcdef-";
    for (size_t length; *name; name += pn_max(length, 1)) {
        length = strspn(name, DIGITS);
        size_t distinct = 0;
        for (size_t i = 0; length >= SHORTEST && DIGITS[i] != '-'; i++)
            distinct += memchr(name, DIGITS[i], length) != NULL;
        if (distinct >= FEWEST_DISTINCT) return true;
    }
    return false;
}

/* The files of an index have plain names in a directory with a random one. */
static uint64_t generation_of(const pn_snapshot *snapshot, const char *location) {
    const char *name = strrchr(location, '/'), *index = strstr(location, "/_indices/");
    return has_random_part(index ? index : name ? name : location) ? 0 : snapshot->digest;
}

uint64_t pn_file_identity(const pn_snapshot *snapshot, const char *location, uint64_t size,
                          const pn_identity *memo) {
    uint64_t identity = atomic_load_explicit(memo, memory_order_relaxed);
    if (identity) return identity;
    uint64_t facts[] = {size, snapshot->digest};
    int64_t changed_ns = 0;
    if (pn_location_is_remote(location)) {
        facts[1] = generation_of(snapshot, location);
    } else if (pn_store_changed(snapshot->store, location, &changed_ns, NULL) == PENNON_OK &&
               changed_ns) {
        facts[1] = (uint64_t)changed_ns;
    }
    identity = pn_hash(location, strlen(location), pn_hash(facts, sizeof facts, 0)) | 1;
    atomic_store_explicit((pn_identity *)memo, identity, memory_order_relaxed);
    return identity;
}

pennon_status pn_snapshot_open_file(const pn_snapshot *snapshot, const char *location,
                                    uint64_t size, pn_traffic *traffic, pn_object **out,
                                    pennon_error *error) {
    if (snapshot->original || !snapshot->has_remote_files)
        return pn_store_open(snapshot->store, location, size, traffic, out, error);
    return pn_store_open_immutable(snapshot->store, location, size,
                                   generation_of(snapshot, location), traffic, out, error);
}

pennon_status pn_snapshot_read_file(const pn_snapshot *snapshot, const char *location,
                                    pn_traffic *traffic, pn_buffer *into, pennon_error *error) {
    if (snapshot->original || !snapshot->has_remote_files)
        return pn_store_read_all(snapshot->store, location, traffic, into, error);
    return pn_store_read_immutable(snapshot->store, location, generation_of(snapshot, location),
                                   traffic, into, error);
}
