"""Where AWS's credentials come from. A mock store shows which key has signed."""

import hashlib
import json
import shlex
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import pennon
from support.remote.catalogs import json_reply
from support.remote.issuers import (
    Sts,
    aws_key,
    is_signed_right,
    iso_time,
    key_fields,
    key_id_of,
    key_xml,
    secret_of,
)
from support.remote.loopback import Reply, Server, refusing_url
from support.tables.remote_tables import assert_latest

URI = "s3://tables/t.lance"


def open_with(options):
    return pennon.open(URI, storage_options=options, version=1)


def key_lines(key_id):
    return "\n".join(f"{name} = {value}" for name, value in aws_key(key_id).items())


@pytest.fixture
def config(tmp_path, environment):
    """`config(text, ...)` writes ~/.aws/config."""
    path = tmp_path / "config"
    environment(AWS_CONFIG_FILE=path, HOME=tmp_path)
    return lambda *texts: path.write_text("\n".join(map(textwrap.dedent, texts)))


@pytest.fixture
def sts(environment):
    with Sts() as server:
        environment(AWS_ENDPOINT_URL_STS=server.url)
        yield server


@pytest.fixture
def web_identity(sts, environment, tmp_path):
    (tmp_path / "token").write_text("hush.identity")
    environment(AWS_WEB_IDENTITY_TOKEN_FILE=tmp_path / "token", AWS_ROLE_ARN="pod")


@pytest.fixture
def keys_in_environment(environment):
    environment(**{name.upper(): value for name, value in aws_key("ambient").items()})


@pytest.mark.usefixtures("keys_in_environment")
def test_a_profiles_endpoint_and_region_go_with_any_key(cloud, config, environment, monkeypatch):
    """The environment's endpoint, which leads nowhere, would win. The proxy takes its place."""
    monkeypatch.delenv("AWS_ENDPOINT")
    environment(https_proxy=refusing_url())
    config(
        f"""
        [default]
        region = eu-north-1  # a comment
        endpoint_url = {cloud.url}
        s3 =
          region = of-another-tool
        [profile work]
        region = eu-west-3
        endpoint_url = {cloud.url}/wrong
        services = mine
        [services mine]
        s3 =
          endpoint_url = {cloud.url}
        """
    )

    def scopes():
        return cloud.seen(lambda r: (key_id_of(r), r.headers["Authorization"].split("/")[2]))

    assert_latest(URI, cloud.plain)
    assert scopes() == {("ambient", "eu-north-1")}
    environment(AWS_PROFILE="work")
    open_with(cloud.plain | aws_key("given"))
    assert scopes() == {("given", "eu-west-3")}
    open_with(cloud.plain | {"region": "us-west-1"})
    assert scopes() == {("ambient", "us-west-1")}


def test_a_chain_of_roles(cloud, config, sts):
    config(
        "[profile base]",
        key_lines("base"),
        """
        [profile first]
        role_arn = first
        source_profile = base
        [profile second]
        role_arn = second
        source_profile = first
        external_id = a&b
        duration_seconds = 900
        role_session_name = me
        """,
    )
    assert_latest(URI, cloud.s3 | {"aws_profile": "second"})
    assert all(map(is_signed_right, cloud.requests)) and cloud.seen() == {"second"}
    assert list(map(key_id_of, sts.requests)) == ["base", "first"]
    last = sts.requests[-1]
    assert last.headers["x-amz-security-token"] == "hush-session"
    assert [last.form[name] for name in ("ExternalId", "DurationSeconds", "RoleSessionName")] == [
        "a&b",
        "900",
        "me",
    ]


@pytest.mark.usefixtures("keys_in_environment")
def test_other_sources_of_a_role(cloud, config, sts):
    config(
        "[profile named]\nrole_arn = a\ncredential_source = Environment",
        "[profile own]\nrole_arn = b\nsource_profile = own",
        key_lines("own"),
    )
    for options in (
        {"profile": "named"},
        {"profile": "own"},
        aws_key("given") | {"assume_role_arn": "c"},
    ):
        open_with(cloud.s3 | options)
    assert list(map(key_id_of, sts.requests)) == ["ambient", "own", "given"]
    assert list(map(key_id_of, cloud.requests)) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("role_arn = a", "one of source_profile and credential_source"),
        ("role_arn = a\nsource_profile = none", "no AWS profile 'none'"),
        (
            "role_arn = a\nsource_profile = b\n[profile b]\nrole_arn = b\nsource_profile = default",
            "does not end",
        ),
        ("role_arn = a\ncredential_source = hush", "must be Environment"),
        ("role_arn = a\nsource_profile = default\nmfa_serial = 1", "mfa_serial"),
        ("login_session = a", "login_session is not supported"),
        ("sso_account_id = 1", "needs sso_start_url"),
        ("credential_process = sh -c 'exit 3' hush", "credential_process: it ended with status 3"),
        ("credential_process = echo hush", "not valid JSON"),
        ("""credential_process = echo '{"Version": 2}'""", "not of Version 1"),
        ("credential_process = yes hush", "prints too much"),
    ],
)
def test_a_profile_that_cannot_work_says_why(cloud, config, lines, words):
    config("[default]", lines)
    with pytest.raises(pennon.Error, match=f"AWS profile 'default'.*{words}") as refusal:
        open_with(cloud.s3)
    assert "hush" not in str(refusal.value) and not cloud.requests


def process_line(runs, seconds=3600):
    output = json.dumps({"Version": 1} | key_fields("printed", seconds))
    return f"credential_process = echo >> {runs} && echo {shlex.quote(output)}"


def test_a_process_runs_once_and_an_edited_profile_counts_at_once(cloud, config, tmp_path):
    config("[default]", process_line(tmp_path / "runs"))
    for _ in range(3):
        assert_latest(URI, cloud.s3)
    assert cloud.seen() == {"printed"} and (tmp_path / "runs").read_text() == "\n"
    config("[default]", key_lines("edited"))
    open_with(cloud.s3)
    assert cloud.seen() == {"edited"}


def test_single_sign_on(cloud, config, environment, tmp_path):
    config(
        """
        [default]
        sso_session = home
        sso_account_id = 12
        sso_role_name = reader
        [sso-session home]
        sso_start_url = https://start.invalid
        sso_region = eu-west-1
        """
    )
    cache = tmp_path / f".aws/sso/cache/{hashlib.sha1(b'home').hexdigest()}.json"
    cache.parent.mkdir(parents=True)
    old = {"accessToken": "hush-old", "expiresAt": iso_time(-5)}

    def respond(request):
        if request.path == "/token":
            return json_reply(
                {"accessToken": "hush-new", "expiresIn": 3600, "refreshToken": "next"}
            )
        key = {"accessKeyId": "sso", "secretAccessKey": secret_of("sso"), "sessionToken": "a"}
        return json_reply({"roleCredentials": key | {"expiration": int(time.time() + 900) * 1000}})

    with Server(respond) as service:
        environment(AWS_ENDPOINT_URL_SSO=service.url, AWS_ENDPOINT_URL_SSO_OIDC=service.url)
        cache.write_text(json.dumps(old))
        with pytest.raises(pennon.StorageError, match="aws sso login.*session has ended"):
            open_with(cloud.s3)
        client = {"clientId": "a", "clientSecret": "b", "refreshToken": "c"}
        cache.write_text(json.dumps(old | client))
        open_with(cloud.s3)
    refresh, portal = service.requests
    assert json.loads(refresh.body) == client | {"grantType": "refresh_token"}
    assert portal.query == {"account_id": "12", "role_name": "reader"}
    assert portal.headers["x-amz-sso_bearer_token"] == "hush-new" and cloud.seen() == {"sso"}
    assert json.loads(cache.read_text())["refreshToken"] == "next"
    assert cache.stat().st_mode & 0o777 == 0o600


@pytest.mark.usefixtures("web_identity")
def test_opens_and_plans_share_one_key_and_throttling_is_retried(cloud, sts, environment):
    environment(AWS_ENDPOINT=cloud.url)
    refusals = [sts.failure(400, "Throttling")]
    sts.respond = lambda request: refusals.pop() if refusals else sts.assume(request)
    with ThreadPoolExecutor(5) as pool:
        tables = list(pool.map(open_with, [cloud.s3] * 5))
    text = tables[0].scan(["id"]).plan().to_json()
    for _ in range(5):
        assert len(pennon.Plan.from_json(text).execute().to_arrow()) == 3000
    assert len(sts.requests) == 2 and cloud.seen() == {"pod"}
    open_with(cloud.s3 | {"role_arn": "other"})
    assert cloud.seen() == {"other"}


@pytest.mark.usefixtures("web_identity")
def test_a_shared_key_is_renewed_before_it_expires(cloud, sts):
    sts.seconds = 4
    open_with(cloud.s3)
    sts.seconds = 3600
    time.sleep(2.05)  # half of its life
    for _ in range(2):
        open_with(cloud.s3)
    assert len(sts.requests) == 2


@pytest.mark.usefixtures("web_identity")
def test_the_order_of_sources_and_provider_scheme(cloud, config, environment):
    def key_for(**options):
        open_with(cloud.s3 | options)
        return cloud.seen().pop()

    with Server(lambda _: json_reply(key_fields("container"))) as agent:
        environment(AWS_CONTAINER_CREDENTIALS_FULL_URI=agent.url)
        assert key_for() == "pod"
        config("[default]", key_lines("profile"))
        assert key_for() == "profile"
        with pytest.raises(pennon.InvalidArgumentError, match="token needs aws_access_key_id"):
            key_for(aws_provider_scheme="token")
        environment(AWS_ACCESS_KEY_ID="ambient", AWS_SECRET_ACCESS_KEY="hush")
        assert key_for() == key_for(aws_provider_scheme="token") == "ambient"
        assert key_for(aws_provider_scheme="irsa") == "pod"
        assert key_for(aws_provider_scheme="ecs") == "container"
    with pytest.raises(pennon.InvalidArgumentError, match="one of: token ecs irsa"):
        key_for(aws_provider_scheme="other")


@pytest.mark.parametrize("answer", ["silence", 403, 405])
def test_an_instance_whose_sessions_are_out_of_reach(cloud, environment, answer):
    over = threading.Event()

    def respond(request):
        if request.method == "PUT":
            return over.wait(120) and None if answer == "silence" else Reply(answer)
        return Reply(200, "role") if request.path[-1] == "/" else json_reply(key_fields("instance"))

    with Server(respond) as service:
        environment(AWS_METADATA_ENDPOINT=service.url, AWS_METADATA_SERVICE_TIMEOUT=3)
        open_with(cloud.s3)
        assert [request.method for request in service.requests] == ["PUT", "GET", "GET"]
        with pytest.raises(pennon.StorageError, match="metadata service"):
            open_with(
                cloud.s3 | {"ec2_metadata_v1_disabled": "1", "metadata_service_timeout": "50ms"}
            )
        over.set()
    assert cloud.seen() == {"instance"}


@pytest.mark.parametrize("first_version", [None, 401])
def test_an_instance_that_never_gives_a_session_is_not_waited_for(
    cloud, environment, first_version
):
    over = threading.Event()

    def respond(request):
        if first_version and request.method == "GET":
            return Reply(first_version)
        return over.wait(120) and None

    with Server(respond) as service:
        environment(AWS_METADATA_ENDPOINT=service.url)
        with pytest.raises(pennon.StorageError, match="metadata service.*Timeout"):
            open_with(cloud.s3)
        over.set()
    assert len(service.requests) <= 2 + bool(first_version)


def test_s3_express_signs_with_a_session_and_lists_to_the_end(cloud):
    bucket, serve = "tables--use1-az4--x-s3", cloud.respond
    names = [f"t.lance/_versions/{2**64 - 1 - version}.manifest" for version in (1, 2)]

    def respond(request):
        if not is_signed_right(request):
            return Reply(403)
        if "session" in request.query:
            return Reply(
                200, f"<CreateSessionResult>{key_xml('session', 300)}</CreateSessionResult>"
            )
        if "list-type" in request.query:
            is_last = "continuation-token" in request.query
            more = "" if is_last else "<NextContinuationToken>a</NextContinuationToken>"
            entry = f"<Contents><Key>{names[is_last]}</Key></Contents>"
            return Reply(200, f"<ListBucketResult>{entry}{more}</ListBucketResult>")
        request.target = request.target.replace(bucket, "tables")
        return serve(request)

    cloud.respond = respond
    assert_latest(f"s3://{bucket}/t.lance", cloud.s3 | aws_key("own"))
    first, *rest = cloud.requests
    assert key_id_of(first) == "own"
    assert {(key_id_of(r), r.headers["x-amz-s3session-token"]) for r in rest} == {
        ("session", "hush-session")
    }
