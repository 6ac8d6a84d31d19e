package org.pennon.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;

/**
 * Loads the JNI library out of the jar. The libraries that it needs may lie beside it there, so all
 * that files.txt lists is copied to one private folder, which is removed once they are in memory.
 */
final class NativeLibrary {
    private static final String PLATFORM =
            System.getProperty("os.name") + "-" + System.getProperty("os.arch");

    private NativeLibrary() {}

    static void load() {
        try (InputStream listing = open("files.txt")) {
            String[] names = new String(listing.readAllBytes(), UTF_8).trim().split("\\s+");
            Path folder = Files.createTempDirectory("pennon-").toAbsolutePath();
            try {
                for (String name : names) {
                    try (InputStream library = open(name)) {
                        Files.copy(library, folder.resolve(name));
                    }
                }
                System.load(folder.resolve(System.mapLibraryName("pennon_jni")).toString());
            } finally {
                remove(folder.toFile());
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(
                    "cannot unpack Pennon's library under java.io.tmpdir", failure);
        }
    }

    private static InputStream open(String name) {
        InputStream stream =
                NativeLibrary.class.getResourceAsStream("native/" + PLATFORM + "/" + name);
        if (stream == null) {
            throw new UnsatisfiedLinkError(
                    "this pennon-spark.jar has no " + name + " for the platform " + PLATFORM);
        }
        return stream;
    }

    private static void remove(File folder) {
        Optional.ofNullable(folder.listFiles())
                .ifPresent(files -> Arrays.stream(files).forEach(File::delete));
        folder.delete();
    }
}
