/* What Lance's releases did to indexes, and what shows it:
 *
 *   before 0.31   Nulls and rows outside a compaction were lost, and a column that was rewritten in
 *                 place stayed covered. The entry has no time of creation, and never gains one.
 *   0.39          Merging vector segments lost rows.
 *   3             Merging a btree of stable row ids lost all old rows, so it is too short.
 *   4 to 14       After a compaction that deferred remapping, a merge or an ordinary compaction
 * lost the moved rows of btrees and, before 8, of vector indexes. 5 and 6       A list that was
 * rewritten in place stayed covered by its label list. before 8      A merge kept a rewritten row's
 * old key beside the new one. before 14     An update of another column extended a btree of
 * addresses to rows that it lacks.
 *
 * A merge by a later release hands these on under a new entry. So the table's own files count as
 * evidence too: before 0.37 they were named by a UUID. */
#include "index/trust.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/wire/protobuf.h"
#include "format/index.h"
#include "table/field_audit.h"
#include "table/manifest.h"

enum { TOMBSTONE = -2 };

typedef struct release {
    unsigned long major;
    uint64_t not_before_ms; /* nothing of an earlier date is by this release */
} release;

static const release LANCE_8 = {8, 1782864000000}, LANCE_15 = {15, 1793750400000};

typedef struct evidence {
    const pn_snapshot *snapshot;
    uint64_t created_ms;
    unsigned long major, minor; /* of the indexes' last writer; ULONG_MAX for another library */
    bool has_early_files, has_doubtful_lists, is_remapped_twice;
} evidence;

static void read_release(const pn_snapshot *snapshot, evidence *out) {
    pn_manifest manifest;
    char digits[32] = "";
    out->major = (unsigned long)-1;
    if (pn_manifest_of(snapshot, &manifest, NULL) != PENNON_OK || !manifest.lance_release.size)
        return;
    memcpy(digits, manifest.lance_release.data,
           pn_min(manifest.lance_release.size, sizeof digits - 1));
    char *rest;
    out->major = strtoul(digits, &rest, 10);
    out->minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
}

static bool may_predate(const evidence *seen, release fix) {
    return seen->major < fix.major || seen->created_ms < fix.not_before_ms;
}

static bool has_early_name(const pn_data_file *file) {
    const char *name = strrchr(file->location, '/') + 1;
    return strlen(name) == PN_UUID_SIZE - 1 + strlen(".lance") && name[8] == '-';
}

bool pn_column_is_in_later_file(const pn_fragment *fragment, const pn_field *column) {
    return fragment->file_count > 1 && !pn_file_holds_any_of(fragment->files, column);
}

/* The file that holds the column, if it may have replaced another; otherwise NULL. The other is
 * gone once all its columns have been replaced, so any tombstone counts. */
static const pn_data_file *find_rewrite(const pn_fragment *fragment, const pn_field *column) {
    const pn_data_file *holder = NULL;
    bool has_tombstone = false;
    for (size_t i = 0; fragment->file_count > 1 && i < fragment->file_count; i++) {
        if (pn_file_holds_any_of(&fragment->files[i], column)) holder = &fragment->files[i];
        has_tombstone |= pn_file_holds(&fragment->files[i], TOMBSTONE);
    }
    return has_tombstone ? holder : NULL;
}

static void inspect_fragments(evidence *seen, const pn_reuse *reuse, const pn_field *column,
                              uint64_t dataset_version, pn_segment *segment) {
    const bool awaits_remap = reuse->rounds && dataset_version <= reuse->last_version;
    for (size_t place = 0; place < seen->snapshot->fragment_count; place++) {
        const pn_fragment *fragment = &seen->snapshot->fragments[place];
        if (!pn_bit(segment->covered, place) || fragment->file_count == 0) continue;
        const char *newest = fragment->files[fragment->file_count - 1].location;
        segment->basis = pn_hash(newest, strlen(newest), segment->basis);
        const pn_data_file *rewrite = find_rewrite(fragment, column);
        if (rewrite && has_early_name(rewrite))
            pn_bit_put((uint8_t *)segment->covered, place, false);
        seen->has_doubtful_lists |= rewrite && (rewrite->major < 2 || rewrite->minor < 2);
        seen->has_early_files |= has_early_name(fragment->files);
        seen->is_remapped_twice |= awaits_remap && fragment->id > reuse->first_new_id &&
                                   !pn_reuse_has_made(reuse, fragment->id);
    }
}

static unsigned doubts_of(const evidence *seen, const pn_segment *segment) {
    const bool is_before_8 = may_predate(seen, LANCE_8), is_before_15 = may_predate(seen, LANCE_15);
    const unsigned stale = is_before_8 ? PN_MAY_HAVE_OLD_KEYS : 0;
    const bool may_be_overextended =
        seen->major < 14 && seen->snapshot->has_stable_row_ids && !segment->stores_ids;
    bool may_lack_rows = false;
    switch (segment->kind) {
    case PN_INDEX_VECTOR:
        may_lack_rows = (seen->major == 0 && seen->minor == 39) || seen->is_remapped_twice;
        break;
    case PN_INDEX_BTREE:
        may_lack_rows = seen->is_remapped_twice || may_be_overextended;
        if (is_before_15 && !may_lack_rows) return stale | PN_MAY_HIDE_LOSS;
        break;
    case PN_INDEX_NGRAM: /* its rows are tested again, so old keys do no harm */
        may_lack_rows = seen->is_remapped_twice || seen->has_early_files || may_be_overextended;
        return may_lack_rows ? PN_MAY_LACK_ROWS : 0;
    case PN_INDEX_BITMAP: may_lack_rows = seen->has_early_files; break;
    case PN_INDEX_LABEL_LIST:
        may_lack_rows = seen->has_early_files || seen->has_doubtful_lists || seen->major == 5 ||
                        seen->major == 6;
        break;
    default: break;
    }
    return stale | (may_lack_rows ? PN_MAY_LACK_ROWS : 0);
}

void pn_trust_assess(const pn_snapshot *snapshot, const pn_reuse *reuse, const pn_field *column,
                     uint64_t dataset_version, uint64_t created_ms, pn_segment *segment) {
    if (created_ms == 0) {
        segment->obstacle = "a release of Lance before 0.31 wrote or kept it, and those lose rows "
                            "from indexes; build it again";
        return;
    }
    segment->basis = pn_hash(segment->entry.data, segment->entry.size, 0);
    if (pn_proto_count(segment->entry, PN_INDEX_ENTRY_BY_PENNON)) return;
    evidence seen = {snapshot, .created_ms = created_ms};
    read_release(snapshot, &seen);
    inspect_fragments(&seen, reuse, column, dataset_version, segment);
    segment->doubts = doubts_of(&seen, segment);
    if (segment->kind == PN_INDEX_NGRAM && segment->doubts) /* nothing could settle them */
        segment->obstacle = "an older release of Lance may have lost rows from it; build it again";
}
