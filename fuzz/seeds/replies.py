"""Conversations with object stores, credential services and catalogs, for harness/network.c.

No such host exists, and the harness has no way to reach one.
"""

import json

import lance
import lance.namespace
import pyarrow as pa
from lance_namespace import CreateNamespaceRequest

from seeds.bundle import Seeds, lines, new_table, pack, table_files

File = tuple[str, bytes]

HOST = "https://mock.invalid"
MANIFEST = "_versions/18446744073709551614.manifest"
ROWS = pa.table({"id": [1, 2, 3]})
KEYS = ["aws_access_key_id=id", "aws_secret_access_key=key"]
ROLE = {
    "AccessKeyId": "id",
    "SecretAccessKey": "key",
    "SessionToken": "token",
    "Expiration": "2099-01-01T00:00:00Z",
}
TOKEN = {"access_token": "token", "token_type": "bearer", "expires_in": 3600}


def reply(words: str, body: object, status: int = 200, *headers: str) -> File:
    text = body if isinstance(body, str) else json.dumps(body)
    return f"reply {words}", lines(f"HTTP/1.1 {status}", *headers, "") + text.encode()


def xml(**elements: str) -> str:
    return "".join(f"<{name}>{content}</{name}>" for name, content in elements.items())


def s3_page(**elements: str) -> File:
    return reply("list-type", xml(ListBucketResult=xml(**elements)))


FACTS = {"Size": "1", "LastModified": "2026-01-01T00:00:00.000Z"}
S3_LISTING = s3_page(
    Contents=xml(Key=f"table/{MANIFEST}", **FACTS), CommonPrefixes=xml(Prefix="table/a/")
)
AZURE_LISTING = reply(
    "comp=list",
    xml(EnumerationResults=xml(Blobs=xml(Blob=xml(Name=f"table/{MANIFEST}")), NextMarker="")),
)


def amazon() -> dict[str, tuple[list[str], list[File]]]:
    moved = xml(Error=xml(Code="PermanentRedirect", Region="eu-west-1"))
    assumed = xml(Response=xml(AssumeRoleWithWebIdentityResult=xml(Credentials=xml(**ROLE))))
    profile = lines("[default]", *KEYS, "region = eu-west-1", "[profile b]", "role_arn = a")
    chain = lines(
        *("[default]", "role_arn = a", "source_profile = b", "services = c  # comment"),
        *(
            "[profile b]",
            "credential_process = d",
            "[services c]",
            "s3 =",
            f" endpoint_url = {HOST}",
        ),
    )
    role = xml(Response=xml(AssumeRoleResult=xml(Credentials=xml(**ROLE))))
    sso = ["sso_account_id = a", "sso_role_name = b", "sso_start_url = c", "sso_region = d"]
    cached = {"accessToken": "a", "expiresAt": "2020-01-01T00:00:00.5+01:00", "refreshToken": "b"}
    portal = {
        "roleCredentials": {"accessKeyId": "a", "secretAccessKey": "b", "expiration": 1 << 42}
    }
    return {
        "writes": (
            [*KEYS, f"endpoint={HOST}", "upload_part_size=2"],
            [
                reply("?uploads", xml(Result=xml(UploadId="a"))),
                reply("partNumber", "", 200, "ETag: a"),
                reply("uploadId", xml(Result="")),
                reply("/.tmp", "", 412),
                reply("/commit", "", 412),
                reply("/commit", "a", 200, "x-amz-meta-pennon: b"),
                reply("?delete", xml(DeleteResult="")),
            ],
        ),
        "chain": (
            [f"endpoint_url_sts={HOST}/sts"],
            [
                ("secrets/.aws/config", chain),
                ("secrets/output", json.dumps(ROLE | {"Version": 1}).encode()),
                reply("/sts", xml(Error=xml(Code="Throttling")), 400),
                reply("/sts", role),
            ],
        ),
        "sso": (
            [f"endpoint_url_sso={HOST}", f"endpoint_url_sso_oidc={HOST}"],
            [
                ("secrets/.aws/config", lines("[default]", *sso)),
                ("secrets/.aws/sso/cache/00.json", json.dumps(cached).encode()),
                reply("/token", {"accessToken": "c", "expiresIn": 3600}),
                reply("/federation", portal),
            ],
        ),
        "express": (
            [*KEYS, "s3_express=true", f"bucket.b.endpoint={HOST}", "headers.x-amz-a= b  c"],
            [reply("?session", xml(Result=xml(Credentials=xml(**ROLE))))],
        ),
        "keys": (
            KEYS,
            [
                reply("list-type", moved, 301, "x-amz-bucket-region: eu-west-1"),
                reply("list-type", "", 503, "Retry-After: 1"),
                s3_page(IsTruncated="true", NextContinuationToken="a&amp;b"),
            ],
        ),
        "range": (
            KEYS,
            [reply(".lance", "LANC", 206, "Content-Range: bytes 0-3/4", "Content-Length: 4")],
        ),
        "profile": ([], [("secrets/.aws/credentials", profile)]),
        "identity": (
            ["web_identity_token_file=/table/secrets/a", "role_arn=a", f"endpoint_url_sts={HOST}"],
            [("secrets/a", b"token\n"), reply(HOST, assumed)],
        ),
        "container": (
            [f"container_credentials_full_uri={HOST}/role"],
            [reply("/role", ROLE), reply("list-type", xml(Error=xml(Code="ExpiredToken")), 400)],
        ),
        "instance": (
            [f"metadata_endpoint={HOST}"],
            [reply("api/token", "token"), reply("/role", ROLE), reply("credentials/", "role")],
        ),
    }


def external_accounts() -> dict[str, tuple[bytes, list[File]]]:
    account = {"type": "external_account", "audience": "a", "subject_token_type": "b"}
    account |= {"token_url": f"{HOST}/token", "service_account_impersonation_url": f"{HOST}/a:me"}
    tokens = [
        reply("/token", TOKEN),
        reply(":me", {"accessToken": "a", "expireTime": ROLE["Expiration"]}),
    ]
    aws = {"environment_id": "aws1", "region_url": f"{HOST}/zone", "url": f"{HOST}/roles"}
    as_json = {"type": "json", "subject_token_field_name": "a"}
    sources: dict[str, tuple[object, list[File]]] = {
        "url": (
            {"url": f"{HOST}/subject", "headers": {"a": "b"}, "format": as_json},
            [reply("/subject", {"a": "b"})],
        ),
        "program": (
            {"executable": {"command": "a", "output_file": "/table/secrets/left"}},
            [("secrets/output", b'{"version": 1, "success": true, "id_token": "a"}')],
        ),
        "aws": (
            aws | {"regional_cred_verification_url": "https://{region}.invalid?a=b"},
            [reply("/zone", "eu-west-1a"), reply("/roles/", ROLE), reply("/roles", "a")],
        ),
    }
    return {
        name: (json.dumps({"credential_source": source} | account).encode(), [*files, *tokens])
        for name, (source, files) in sources.items()
    }


def stores() -> dict[str, tuple[list[str], list[File]]]:
    account = {"type": "service_account", "client_email": "a", "private_key": "b"}
    user = {"type": "authorized_user", "token_uri": f"{HOST}/token", "refresh_token": "a"}
    google = ["gs://b/table", f"base_url={HOST}", "service_account=/table/secrets/key"]
    azure = ["az://c/table", "account_name=a", f"endpoint={HOST}"]
    identity = f"msi_endpoint={HOST}/token"
    token = reply("/token", TOKEN)
    s3 = {
        f"s3-{name}": (["s3://b/table", *options], [*files, S3_LISTING])
        for name, (options, files) in amazon().items()
    }
    fabric = [
        f"fabric_{name}=a" for name in ("workload_host", "session_token", "cluster_identifier")
    ]
    external = {
        f"gcs-external-{name}": (google, [("secrets/key", key), *files, S3_LISTING])
        for name, (key, files) in external_accounts().items()
    }
    return (
        s3
        | external
        | {
            "azure-command": (
                [*azure, "use_azure_cli=true"],
                [
                    ("secrets/output", b'{"accessToken": "a", "expiresOn": "2099-01-01 00:00:00"}'),
                    AZURE_LISTING,
                ],
            ),
            "azure-fabric": (
                [*azure, *fabric, f"fabric_token_service_url={HOST}/token"],
                [reply("/token", "a.eyJleHAiOjQwMDAwMDAwMDB9.b"), AZURE_LISTING],
            ),
            "gcs-account": (google, [("secrets/key", json.dumps(account).encode()), S3_LISTING]),
            "gcs-user": (google, [("secrets/key", json.dumps(user).encode()), token, S3_LISTING]),
            "azure-key": ([*azure, "account_key=a2V5"], [AZURE_LISTING]),
            "azure-identity": (
                [
                    "abfss://c@a.dfs.core.windows.net/table",
                    f"endpoint={HOST}",
                    "timeout=1.5s",
                    identity,
                ],
                [token, AZURE_LISTING],
            ),
            "azure-client": (
                [*azure, "client_id=a", "tenant_id=b", "client_secret=c", f"authority_host={HOST}"],
                [token, AZURE_LISTING],
            ),
            "web": (
                [f"{HOST}/table"],
                [
                    reply("_versions/1", "", 302, f"Location: {HOST}/table/{MANIFEST}"),
                    reply("_versions/1", "", 404),
                    reply("_versions/", f'<a href="/table/{MANIFEST}"><a href="./a%20b">'),
                ],
            ),
        }
    )


def catalogs() -> dict[str, tuple[list[str], list[File]]]:
    version = {"version": 1, "manifest_path": f"table/{MANIFEST}"}
    vended = dict(key.split("=") for key in KEYS) | {"expires_at_millis": "4000000000000"}
    config = {"s3.access-key-id": "id", "s3.secret-access-key": "key", "s3.endpoint": HOST}
    generic = {
        "table": {"format": "lance", "base-location": "s3://b/table"},
        "storage-access-configs": [{"prefix": "s3://b", "config": config}],
    }
    identifiers = {"identifiers": [{"namespace": ["ns"], "name": "t"}]}
    rest = ["rest", f"uri={HOST}"]
    polaris = ["polaris", f"uri={HOST}", "warehouse=w", "credential=a:b"]
    return {
        "rest": (
            [*rest, "credential=a:b"],
            [
                reply("oauth/token", TOKEN),
                reply("table/list", {"tables": ["t"], "page_token": "a"}),
                reply("table/list", {"tables": ["u"]}),
                reply("/list", {"namespaces": ["ns"]}),
                reply("describe", {"location": "s3://b/table", "storage_options": vended}),
                S3_LISTING,
            ],
        ),
        "rest-managed": (
            rest,
            [
                reply("version/list", {"versions": [version]}),
                reply("version/describe", {"version": version}),
                reply("t/describe", {"location": "/table", "managed_versioning": True}),
            ],
        ),
        "rest-refusal": (rest, [reply("/v1", {"error": "no", "code": 4, "detail": "a"}, 403)]),
        "polaris": (
            polaris,
            [
                reply("oauth/tokens", TOKEN),
                reply("generic-tables/t", generic),
                reply("generic-tables?", identifiers | {"next-page-token": None}),
                reply("namespaces?", {"namespaces": [["ns"]]}),
                S3_LISTING,
            ],
        ),
        "polaris-iceberg": (
            polaris,
            [
                reply("oauth/tokens", {"error": "invalid_client"}, 401),
                reply("oauth/tokens", TOKEN),
                reply("generic-tables", {"error": {"message": "no", "type": "a"}}, 404),
                reply("/tables", identifiers),
            ],
        ),
    }


def directory() -> bytes:
    with new_table() as root:
        client = lance.namespace.DirectoryNamespace(root=str(root))  # type: ignore[no-untyped-call]
        client.create_namespace(CreateNamespaceRequest(id=["ns"]))
        lance.write_dataset(ROWS, namespace_client=client, table_id=["ns", "t"])
        files = {
            f"{table.name}/{name}": content
            for table in root.iterdir()
            for name, content in table_files(table).items()
        }
    return pack(files | {"source": lines("dir", "root=/table")})


def replies() -> Seeds:
    with new_table() as path:
        lance.write_dataset(ROWS, path)
        table = table_files(path)
    for name, (source, files) in (stores() | catalogs()).items():
        yield name, pack([("source", lines(*source)), *files, *table.items()])
    yield "directory", directory()
    listed = {f"t.lance/{name}": content for name, content in table.items()}
    yield "listing", pack(listed | {"source": lines("dir", "root=/table")})
