package org.pennon.spark;

import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.SparkSession;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * Hadoop's fs.s3a.* settings as storage options, so that a cluster that reads Parquet from S3 reads
 * Lance from there as the same user. Those of a bucket become options "bucket.NAME.KEY".
 */
final class HadoopSettings {
    private static final String PREFIX = "fs.s3a.";
    private static final String BUCKET_PREFIX = PREFIX + "bucket.";

    private static final String KEY_ID = "access.key";
    private static final String KEY = "secret.key";
    private static final String TOKEN = "session.token";
    private static final String PROVIDERS = "aws.credentials.provider";
    private static final String ENDPOINT = "endpoint";
    private static final String REGION = "endpoint.region";
    private static final String PATH_STYLE = "path.style.access";
    private static final String TLS = "connection.ssl.enabled";
    private static final String REQUESTER_PAYS = "requester.pays.enabled";
    private static final String ROLE = "assumed.role.arn";
    private static final String ROLE_SESSION = "assumed.role.session.name";
    private static final String EXTERNAL_ID = "assumed.role.external.id";
    private static final String STS = "assumed.role.sts.endpoint";
    private static final String ENCRYPTION = "encryption.algorithm";
    private static final String ENCRYPTION_KEY = "encryption.key";
    private static final String OLD_ENCRYPTION = "server-side-encryption-algorithm";
    private static final String OLD_ENCRYPTION_KEY = "server-side-encryption.key";

    /** The longer of two that end alike comes first. */
    private static final List<String> SETTINGS =
            List.of(
                    KEY_ID,
                    KEY,
                    TOKEN,
                    PROVIDERS,
                    STS,
                    ENDPOINT,
                    REGION,
                    PATH_STYLE,
                    TLS,
                    REQUESTER_PAYS,
                    ROLE,
                    ROLE_SESSION,
                    EXTERNAL_ID,
                    ENCRYPTION,
                    ENCRYPTION_KEY,
                    OLD_ENCRYPTION,
                    OLD_ENCRYPTION_KEY);

    private static final Map<String, String> ALGORITHMS =
            Map.of("SSE-KMS", "aws:kms", "DSSE-KMS", "aws:kms:dsse", "SSE-C", "sse-c");

    private final Configuration hadoop;

    /** Null for the settings of all buckets. */
    private final String bucket;

    private final Map<String, String> options = new HashMap<>();

    private HadoopSettings(Configuration hadoop, String bucket) {
        this.hadoop = hadoop;
        this.bucket = bucket;
        addPlace();
        addCredentials();
        addEncryption();
        options.values().removeIf(Objects::isNull);
    }

    /** Those of the active session. */
    static Map<String, String> asStorageOptions() {
        Configuration hadoop = SparkSession.active().sessionState().newHadoopConf();
        Map<String, String> shared = new HadoopSettings(hadoop, null).options;
        Map<String, String> all = new TreeMap<>(shared);
        for (String bucket : bucketsIn(hadoop)) {
            // An empty value takes a shared one away.
            String scope = "bucket." + bucket + ".";
            shared.keySet().forEach(key -> all.put(scope + key, ""));
            new HadoopSettings(hadoop, bucket).options.forEach((k, v) -> all.put(scope + k, v));
        }
        return all;
    }

    private static Set<String> bucketsIn(Configuration hadoop) {
        Set<String> buckets = new TreeSet<>();
        for (String rest : hadoop.getPropsWithPrefix(BUCKET_PREFIX).keySet()) {
            SETTINGS.stream()
                    .filter(setting -> rest.endsWith("." + setting))
                    .findFirst()
                    .ifPresent(s -> buckets.add(rest.substring(0, rest.length() - s.length() - 1)));
        }
        return buckets;
    }

    /** The bucket's own, or else the shared one; null if that is empty. */
    private String get(String setting) {
        String own =
                bucket == null ? null : hadoop.getTrimmed(BUCKET_PREFIX + bucket + "." + setting);
        String value = own != null ? own : hadoop.getTrimmed(PREFIX + setting);
        return value == null || value.isEmpty() ? null : value;
    }

    /** Likewise, but Hadoop's credential providers, such as a keystore, come first. */
    private String getSecret(String setting) {
        try {
            char[] own =
                    bucket == null
                            ? null
                            : hadoop.getPassword(BUCKET_PREFIX + bucket + "." + setting);
            char[] value = own != null ? own : hadoop.getPassword(PREFIX + setting);
            return value == null || value.length == 0 ? null : new String(value).trim();
        } catch (IOException failure) {
            throw new UncheckedIOException("reading " + PREFIX + setting + " failed", failure);
        }
    }

    private void addPlace() {
        options.put("aws_region", get(REGION));
        if (Boolean.parseBoolean(get(REQUESTER_PAYS))) {
            options.put("aws_request_payer", "true");
        }
        String endpoint = get(ENDPOINT);
        // Spark 3 puts in Amazon's central one by itself, and that knows only one region.
        if (endpoint == null || endpoint.matches("(https://)?s3\\.amazonaws\\.com/?")) {
            return;
        }
        if (!endpoint.contains("://")) {
            endpoint = ("false".equalsIgnoreCase(get(TLS)) ? "http://" : "https://") + endpoint;
        }
        options.put("aws_endpoint", endpoint);
        if (endpoint.startsWith("http://")) {
            options.put("aws_allow_http", "true");
        }
        if (!Boolean.parseBoolean(get(PATH_STYLE))) {
            options.put("aws_enable_virtual_host_style", "true");
        }
    }

    private void addCredentials() {
        String providers = Objects.requireNonNullElse(get(PROVIDERS), "");
        if (providers.matches("[\\w.]*\\.AnonymousAWSCredentialsProvider")) {
            options.put("aws_skip_signature", "true");
            return;
        }
        if (providers.contains(".AssumedRoleCredentialProvider")) {
            options.put("aws_assume_role_arn", get(ROLE));
            options.put("aws_role_session_name", get(ROLE_SESSION));
            options.put("aws_external_id", get(EXTERNAL_ID));
            options.put("aws_endpoint_url_sts", get(STS));
        }
        options.put("aws_access_key_id", getSecret(KEY_ID));
        options.put("aws_secret_access_key", getSecret(KEY));
        // Only some providers look at the token, which may be left over from other keys.
        if (!providers.matches("[\\w.]*\\.SimpleAWSCredentialsProvider")) {
            options.put("aws_session_token", getSecret(TOKEN));
        }
    }

    /** The engine refuses any other algorithm, such as those that encrypt on the client. */
    private void addEncryption() {
        String algorithm = get(ENCRYPTION) != null ? get(ENCRYPTION) : get(OLD_ENCRYPTION);
        if (algorithm == null) {
            return;
        }
        options.put("aws_server_side_encryption", ALGORITHMS.getOrDefault(algorithm, algorithm));
        String key = getSecret(ENCRYPTION_KEY);
        options.put(
                algorithm.equals("SSE-C") ? "aws_sse_customer_key_base64" : "aws_sse_kms_key_id",
                key != null ? key : getSecret(OLD_ENCRYPTION_KEY));
    }
}
