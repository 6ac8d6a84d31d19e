/* Every option of Lance 15 and of its object_store crate, and our own. A new one needs its traits
 * thought through: plans and catalogs that anyone may have written are held to them. */
#include "storage/options.h"

#define PLACE (PN_PUBLIC | PN_ROUTE | PN_VENDED)
#define PLAIN (PN_PUBLIC | PN_VENDED)

#define OPTION(cloud_, setting_, kind_, traits_, ...)                             \
    {                                                                             \
        .cloud = cloud_, .setting = PN_SET_##setting_, .kind = PN_OPTION_##kind_, \
        .traits = traits_, .names = __VA_ARGS__                                   \
    }
#define EVERY(...) OPTION(PN_WEB, __VA_ARGS__)
#define S3(...) OPTION(PN_S3, __VA_ARGS__)
#define GCS(...) OPTION(PN_GCS, __VA_ARGS__)
#define AZURE(...) OPTION(PN_AZURE, __VA_ARGS__)

const pn_known_option pn_known_options[] = {
    EVERY(ALLOW_HTTP, FLAG, PLAIN, "allow_http",
          .variables = "AWS_ALLOW_HTTP AZURE_STORAGE_USE_HTTP AZURE_STORAGE_ALLOW_HTTP"),
    EVERY(ALLOW_INVALID_CERTIFICATES, FLAG, PN_ROUTE, "allow_invalid_certificates"),
    EVERY(CA_FILE, TEXT, PN_ROUTE, "ca_file ca_bundle", .variables = "SSL_CERT_FILE"),
    EVERY(CA_TEXT, TEXT, PN_ROUTE, "proxy_ca_certificate"),
    EVERY(DISTRUSTS_SYSTEM, FLAG, 0, "disable_system_certificates"),
    EVERY(PROXY_URL, TEXT, PN_ROUTE, "proxy_url"),
    EVERY(PROXY_EXCLUDES, TEXT, 0, "proxy_excludes"),
    EVERY(USER_AGENT, TEXT, 0, "user_agent"),
    EVERY(CONNECT_TIMEOUT, DURATION, PN_PUBLIC, "connect_timeout"),
    EVERY(REQUEST_TIMEOUT, DURATION, PN_PUBLIC, "request_timeout read_timeout timeout"),
    EVERY(RETRY_TIMEOUT, DURATION, PN_PUBLIC, "client_retry_timeout",
          .variables = "OBJECT_STORE_CLIENT_RETRY_TIMEOUT"),
    EVERY(MAX_RETRIES, NUMBER, PN_PUBLIC, "client_max_retries",
          .variables = "OBJECT_STORE_CLIENT_MAX_RETRIES"),
    /* It may name another host, or hold a password. */
    EVERY(HEADER, TEXT, PN_ROUTE | PN_VENDED | PN_GIVEN_ONLY, PN_HEADER_PREFIX),
    EVERY(EXPIRES_AT, NUMBER, PN_VENDED, "expires_at_millis"),
    EVERY(REFRESH_OFFSET, NUMBER, PN_VENDED, "refresh_offset_millis"),
    EVERY(AMBIENT, FLAG, PN_PUBLIC | PN_GIVEN_ONLY, "use_ambient_credentials"),
    EVERY(ANONYMOUS, FLAG, PLAIN, "skip_signature anonymous allow_anonymous"),
    EVERY(CONTENT_TYPE, TEXT, PN_PUBLIC, "default_content_type"),
    EVERY(PART_SIZE, NUMBER, PN_PUBLIC, "upload_part_size"),
    EVERY(NOTHING, TEXT, PN_PUBLIC,
          "block_size download_retry_count use_opendal bucket bucket_name container_name "
          "disable_tagging copy_if_not_exists imdsv1_fallback http1_only http2_only "
          "http2_keep_alive_interval http2_keep_alive_timeout http2_keep_alive_while_idle "
          "http2_max_frame_size pool_idle_timeout pool_max_idle_per_host randomize_addresses "
          "lance_aimd_initial_rate lance_aimd_min_rate lance_aimd_max_rate "
          "lance_aimd_decrease_factor lance_aimd_additive_increment lance_aimd_burst_capacity "
          "lance_aimd_max_retries lance_aimd_min_backoff_ms lance_aimd_max_backoff_ms"),

    S3(ENDPOINT, TEXT, PLACE, "endpoint_url_s3 endpoint endpoint_url"),
    S3(REGION, TEXT, PLAIN, "region default_region"),
    S3(VIRTUAL_HOST, FLAG, PLAIN, "virtual_hosted_style_request"),
    S3(BUCKET_BEFORE_ENDPOINT, FLAG, PLACE, "enable_virtual_host_style"),
    S3(REQUESTER_PAYS, FLAG, PLAIN, "request_payer", .choices = "requester"),
    S3(S3_EXPRESS, FLAG, PLAIN, "s3_express"),
    S3(ENCRYPTION, CHOICE, PLAIN, "server_side_encryption",
       .choices = "AES256 aws:kms aws:kms:dsse sse-c"),
    S3(KMS_KEY, TEXT, PLAIN, "sse_kms_key_id server_side_encryption_aws_kms_key_id"),
    S3(BUCKET_KEY, FLAG, PLAIN, "sse_bucket_key_enabled"),
    S3(CUSTOMER_KEY, TEXT, PN_SECRET | PN_VENDED, "sse_customer_key_base64"),
    S3(UNSIGNED_PAYLOAD, FLAG, PLAIN, "unsigned_payload"),
    S3(CHECKSUM, TEXT, PLAIN, "checksum_algorithm"),
    S3(CONDITIONAL_PUT, TEXT, PLAIN, "conditional_put"),
    S3(NO_BULK_DELETE, FLAG, PLAIN, "disable_bulk_delete"),
    S3(SOURCE, CHOICE, 0, "provider_scheme", .choices = "token ecs irsa"),
    S3(KEY_ID, TEXT, PN_VENDED, "access_key_id"),
    S3(KEY, TEXT, PN_VENDED, "secret_access_key"),
    S3(TOKEN, TEXT, PN_VENDED, "session_token token security_token"),
    /* A profile can name an endpoint and a program. */
    S3(PROFILE, TEXT, PN_ROUTE, "profile"),
    S3(CONFIG_FILE, TEXT, PN_ROUTE, "config_file"),
    S3(CREDENTIALS_FILE, TEXT, PN_ROUTE, "shared_credentials_file"),
    S3(IGNORES_PROFILE_ENDPOINT, FLAG, PN_ROUTE, "ignore_configured_endpoint_urls"),
    S3(IDENTITY_FILE, TEXT, PN_ROUTE, "web_identity_token_file"),
    S3(ROLE, TEXT, 0, "role_arn"),
    S3(FURTHER_ROLE, TEXT, PN_ROUTE | PN_GIVEN_ONLY, "assume_role_arn"),
    S3(ROLE_SESSION, TEXT, 0, "role_session_name"),
    S3(EXTERNAL_ID, TEXT, PN_GIVEN_ONLY, "external_id"),
    S3(TOKEN_ENDPOINT, TEXT, PN_ROUTE, "endpoint_url_sts sts_endpoint"),
    S3(SSO_ENDPOINT, TEXT, PN_ROUTE, "endpoint_url_sso"),
    S3(OIDC_ENDPOINT, TEXT, PN_ROUTE, "endpoint_url_sso_oidc"),
    S3(CONTAINER_PATH, TEXT, PN_ROUTE, "container_credentials_relative_uri"),
    S3(CONTAINER_URL, TEXT, PN_ROUTE, "container_credentials_full_uri"),
    S3(CONTAINER_TOKEN, TEXT, PN_SECRET, "container_authorization_token"),
    S3(CONTAINER_TOKEN_FILE, TEXT, PN_ROUTE, "container_authorization_token_file"),
    S3(METADATA_ENDPOINT, TEXT, PN_ROUTE, "metadata_endpoint ec2_metadata_service_endpoint"),
    S3(METADATA_MODE, CHOICE, 0, "ec2_metadata_service_endpoint_mode", .choices = "IPv4 IPv6"),
    S3(METADATA_DISABLED, FLAG, 0, "ec2_metadata_disabled disable_ec2_metadata"),
    S3(METADATA_V1_DISABLED, FLAG, 0, "ec2_metadata_v1_disabled"),
    S3(METADATA_TIMEOUT, DURATION, 0, "metadata_service_timeout"),

    GCS(ENDPOINT, TEXT, PLACE, "base_url endpoint", .variables = "STORAGE_EMULATOR_HOST"),
    /* A key names its own endpoints, and may name files and a program. */
    GCS(KEY, TEXT, PN_ROUTE, "service_account_key"),
    GCS(KEY_FILE, TEXT, PN_ROUTE, "service_account service_account_path"),
    GCS(DEFAULT_KEY_FILE, TEXT, PN_ROUTE, "application_credentials"),
    GCS(TOKEN, TEXT, PN_VENDED, "token bearer_token"),
    GCS(METADATA_ENDPOINT, TEXT, PN_ROUTE, "metadata_endpoint",
        .variables = "GCE_METADATA_HOST GCE_METADATA_ROOT GCE_METADATA_IP"),

    AZURE(ENDPOINT, TEXT, PLACE, "endpoint"),
    AZURE(ACCOUNT, TEXT, PLACE, "account_name"),
    AZURE(EMULATOR, FLAG, PN_PUBLIC | PN_ROUTE, "use_emulator"),
    AZURE(EMULATOR_URL, TEXT, PN_ROUTE, "emulator_url", .variables = "AZURITE_BLOB_STORAGE_URL"),
    AZURE(FABRIC, FLAG, PLACE, "use_fabric_endpoint"),
    AZURE(CUSTOMER_KEY, TEXT, PN_SECRET | PN_VENDED, "encryption_key"),
    AZURE(SOURCE, CHOICE, PN_ROUTE, "credential_type",
          .choices = "auto bearer_token access_key workload_identity client_secret sas_token "
                     "azure_cli managed_identity"),
    AZURE(KEY, TEXT, PN_VENDED, "account_key access_key master_key"),
    AZURE(SAS, TEXT, PN_VENDED, "sas_key sas_token"),
    AZURE(TOKEN, TEXT, PN_VENDED, "token bearer_token"),
    AZURE(CLIENT_ID, TEXT, 0, "client_id"),
    AZURE(CLIENT_SECRET, TEXT, 0, "client_secret"),
    AZURE(IDENTITY_FILE, TEXT, PN_ROUTE, "federated_token_file"),
    AZURE(TENANT, TEXT, 0, "tenant_id authority_id"),
    AZURE(TOKEN_ENDPOINT, TEXT, PN_ROUTE, "authority_host"),
    AZURE(AZURE_CLI, FLAG, PN_ROUTE, "use_azure_cli"),
    AZURE(METADATA_ENDPOINT, TEXT, PN_ROUTE, "msi_endpoint identity_endpoint",
          .variables = "IDENTITY_ENDPOINT MSI_ENDPOINT"),
    AZURE(METADATA_SECRET, TEXT, PN_SECRET, "identity_header", .variables = "IDENTITY_HEADER"),
    AZURE(OBJECT_ID, TEXT, 0, "object_id"),
    AZURE(RESOURCE_ID, TEXT, 0, "msi_resource_id"),
    AZURE(FABRIC_URL, TEXT, PN_ROUTE, "fabric_token_service_url"),
    AZURE(FABRIC_HOST, TEXT, PN_ROUTE, "fabric_workload_host"),
    AZURE(FABRIC_CLUSTER, TEXT, 0, "fabric_cluster_identifier"),
    AZURE(FABRIC_TOKEN, TEXT, 0, "fabric_session_token"),
    {0},
};
