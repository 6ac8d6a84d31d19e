package org.pennon.spark;

/** The functions of spark/native/write.c, under the conventions of {@link Native}. */
final class NativeWrites {
    static {
        Native.bindWrites(NativeWrites.class);
    }

    /** In the order of spark/native/write.c. */
    enum CatalogChange {
        CREATE_NAMESPACE,
        DROP_NAMESPACE,
        DROP_TABLE
    }

    private NativeWrites() {}

    /** The schema is null for an append to a table that exists. A limit of 0 is the default. */
    static native long beginJob(
            byte[] uri,
            Handle catalog,
            byte[][] tableId,
            byte[][] storageOptions,
            int mode,
            byte[] schema,
            byte[] tag,
            byte[] branch,
            boolean hasStableRowIds,
            byte[] fileFormat,
            boolean isSmall,
            long maxRowsPerFile,
            long maxBytesPerFile);

    static native void closeJob(long job);

    static native byte[] jobSchema(Handle job);

    /** As JSON, which holds no secret. */
    static native byte[] writeJob(Handle job);

    static native long readJob(byte[] json);

    /**
     * The job must stay open until the part is closed. With null options, a job that was begun here
     * goes to its table as it did then.
     */
    static native long openPart(Handle job, byte[] schema, Handle catalog, byte[][] storageOptions);

    /** The ArrowArray at this address is only read, and only during the call. */
    static native void appendBatch(Handle part, long batch);

    /** Returns the part's JSON. */
    static native byte[] finishPart(Handle part);

    /** Deletes its files, unless it has been finished. */
    static native void closePart(long part);

    /** Commits the parts, or else deletes their files. */
    static native void endJob(Handle job, byte[][] parts, boolean commits);

    static native void deleteWhere(Handle dataset, long filter);

    static native void deleteAddresses(Handle dataset, long[] addresses);

    static native void changeCatalog(Handle catalog, int change, byte[][] levels);
}
