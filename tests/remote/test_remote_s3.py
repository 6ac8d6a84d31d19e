"""S3, against MinIO, which checks every signature. The services that hand out keys are mocks."""

import json
import pickle
import time

import lance
import pyarrow as pa
import pytest

import pennon
from support import assert_tables_equal, run_python
from support.remote.loopback import Reply, Server, forward
from support.tables.remote_tables import (
    FIRST,
    LATEST,
    NAME,
    assert_history,
    assert_latest,
    read,
    write_history,
)

URI = f"s3://tables/{NAME}"


@pytest.fixture(scope="module", autouse=True)
def table(minio):
    return write_history(URI, minio.options)


@pytest.fixture
def proxy(minio):
    with Server(lambda request: forward(minio.url, request)) as server:
        server.options = minio.options | {"aws_endpoint": server.url}
        yield server


@pytest.fixture
def keys_in_environment(minio, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio.key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio.key)


def key_reply(minio, seconds=3600):
    expiry = time.strftime("%FT%TZ", time.gmtime(time.time() + seconds))
    names = ("AccessKeyId", "SecretAccessKey", "Token", "Expiration")
    return Reply(200, json.dumps(dict(zip(names, (*minio.temporary_key(), expiry), strict=True))))


def test_a_table_reads_as_it_was_written(minio):
    assert_history(URI, minio.options)
    assert_latest(URI.replace(" ", "%20").replace("s3:", "s3a:") + "/", minio.options)


def test_the_command_reads_and_verifies(minio, cli):
    options = [f"--storage-option={key}={value}" for key, value in minio.options.items()]
    assert cli("count", URI, *options).stdout.strip() == str(len(LATEST))
    cli("verify", URI, *options)


def test_a_branch_with_a_slash_in_its_name(minio):
    uri = "s3://tables/branched.lance"
    branch = write_history(uri, minio.options).create_branch("team/trial", 1)
    branch.delete("id >= 10")
    assert_tables_equal(read(uri, minio.options, branch="team/trial"), FIRST.slice(0, 10))


def test_opening_takes_two_requests_or_one(proxy):
    pennon.open(URI, storage_options=proxy.options)
    assert [bool(request.query) for request in proxy.requests] == [True, False]
    pennon.open(URI, storage_options=proxy.options, version=1)
    assert len(proxy.requests) == 3
    assert len({request.connection for request in proxy.requests}) == 1


def test_what_is_missing_is_named(minio):
    for uri, pin, words in [
        ("s3://tables/my tables/other.lance", {}, "no Lance table.*holds: größe"),
        ("s3://absent/t.lance", {}, "no such bucket"),
        (URI, {"version": 9}, "its versions are: 1, 2"),
        (URI, {"tag": "second"}, "its tags are: first"),
    ]:
        with pytest.raises(pennon.NotFoundError, match=words):
            pennon.open(uri, storage_options=minio.options, **pin)


def test_a_wrong_key_is_refused_and_not_shown(minio):
    with pytest.raises(pennon.StorageError, match="denied.*SignatureDoesNotMatch") as refusal:
        read(URI, minio.options | {"aws_secret_access_key": "hush-wrong"})
    assert "hush" not in str(refusal.value)
    with pytest.raises(pennon.StorageError, match="AccessDenied"):
        read(URI, minio.options | {"skip_signature": "true"})


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"allow_http": "false"}, pennon.InvalidArgumentError, "set allow_http"),
        ({"allow_http": "hush"}, pennon.InvalidArgumentError, "allow_http must be true or false"),
        ({"timeout": "soon"}, pennon.InvalidArgumentError, "such as 30s"),
        ({"aws_regoin": "hush"}, pennon.UnsupportedError, "'aws_regoin' is not known"),
        ({"aws_secret_access_key": ""}, pennon.InvalidArgumentError, "go together"),
        ({"aws_session_token": "hush\r\nx: y"}, pennon.InvalidArgumentError, "line break"),
        ({"aws_region": "hush/x"}, pennon.InvalidArgumentError, "not a region"),
    ],
)
def test_bad_options_send_nothing(proxy, change, error, words):
    with pytest.raises(error, match=words) as refusal:
        read(URI, proxy.options | change)
    assert "hush" not in str(refusal.value) and not proxy.requests


def test_aliases_and_options_for_writers(minio):
    options = {"ENDPOINT": minio.url + "/", "region": minio.region, "aws_allow_http": "1"}
    options |= {"access_key_id": minio.key_id, "secret_access_key": minio.key}
    assert_latest(URI, options | {"aws_server_side_encryption": "AES256", "timeout": "2 min"})


def test_the_right_region_is_learned_once(proxy):
    options = proxy.options | {"aws_region": "us-west-2"}
    for _ in range(2):
        pennon.open(URI, storage_options=options, version=1)
    assert ["us-west-2" in r.headers["Authorization"] for r in proxy.requests] == [1, 0, 0]


def test_a_redirect_gives_a_region_but_no_address(minio, proxy):
    with Server(lambda _: Reply(500)) as other:
        moved = Reply(301, "", {"x-amz-bucket-region": minio.region, "Location": other.url})
        proxy.respond = lambda request: (
            forward(minio.url, request)
            if minio.region in request.headers["Authorization"]
            else moved
        )
        assert_latest(URI, proxy.options | {"aws_region": "us-west-2"})
        proxy.respond = lambda _: moved
        with pytest.raises(pennon.StorageError, match="status 301"):
            read(URI, proxy.options)
    assert not other.requests


def test_options_replace_the_environments_key_as_a_whole(minio, monkeypatch):
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    place = {
        "AWS_ENDPOINT": minio.url,
        "AWS_DEFAULT_REGION": minio.region,
        "AWS_ALLOW_HTTP": "true",
    }
    for name, value in [*zip(names, minio.temporary_key(), strict=True), *place.items()]:
        monkeypatch.setenv(name, value)
    assert_latest(URI, None)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "stale")
    assert_latest(URI, minio.options)


def test_profile_files(minio, monkeypatch, tmp_path):
    (tmp_path / "config").write_text(f"[profile work]\nregion = {minio.region}\n")
    (tmp_path / "credentials").write_text(
        "[default]\naws_access_key_id = other\naws_secret_access_key = other\n# a comment\n"
        f"[work]\r\naws_access_key_id={minio.key_id}\r\n aws_secret_access_key = {minio.key} \r\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert_latest(URI, {"endpoint": minio.url, "allow_http": "true"})
    with pytest.raises(pennon.InvalidArgumentError, match="no AWS profile 'play'"):
        read(URI, minio.place | {"aws_profile": "play"})


def test_a_role_from_a_real_sts(minio):
    role = {"aws_assume_role_arn": "arn:aws:iam::1:role/a", "aws_endpoint_url_sts": minio.url}
    assert_latest(URI, minio.options | role)


def test_a_web_identity(minio, monkeypatch, tmp_path):
    body = (
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>"
        "<AccessKeyId>{}</AccessKeyId><SecretAccessKey>{}</SecretAccessKey>"
        "<SessionToken>{}</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>"
        "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    ).format(*minio.temporary_key())
    (tmp_path / "token").write_text("hush.identity\n")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::1:role/reader")
    with Server(lambda _: Reply(200, body)) as sts:
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", sts.url)
        assert_latest(URI, minio.place)
        (request,) = sts.requests
        assert request.form["WebIdentityToken"] == "hush.identity"
        assert request.form["RoleArn"] == "arn:aws:iam::1:role/reader"
        error = "<Error><Code>InvalidIdentityToken</Code><Message>hush.identity</Message></Error>"
        sts.respond = lambda _: Reply(400, f"<ErrorResponse>{error}</ErrorResponse>")
        with pytest.raises(pennon.StorageError, match=r"400 \(InvalidIdentityToken\)$"):
            read(URI, minio.place | {"role_session_name": "another"})


def test_a_containers_key_is_renewed_when_it_expires_or_is_refused(minio, monkeypatch):
    wrong = Reply(200, '{"AccessKeyId": "revoked", "SecretAccessKey": "revoked"}')
    replies = iter([key_reply(minio, seconds=-1), wrong, key_reply(minio)])
    with Server(lambda _: next(replies)) as agent:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{agent.url}/key")
        monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod")
        assert_latest(URI, minio.place)
    assert [request.headers["Authorization"] for request in agent.requests] == ["pod"] * 3


def test_an_instances_role(minio, monkeypatch):
    roles = "/latest/meta-data/iam/security-credentials/"

    def respond(request):
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            return Reply(200, "session")
        if request.headers["X-aws-ec2-metadata-token"] != "session":
            return Reply(401)
        return {roles: Reply(200, "reader\n"), roles + "reader": key_reply(minio)}[request.path]

    with pytest.raises(pennon.StorageError, match="none in the options.*skip_signature"):
        read(URI, minio.place)
    with Server(respond) as service:
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", service.url)
        monkeypatch.setenv("AWS_METADATA_SERVICE_TIMEOUT", "60")
        assert_latest(URI, minio.place)
    assert len(service.requests) == 3


@pytest.mark.usefixtures("keys_in_environment")
def test_an_endpoint_that_only_a_plan_names_gets_no_ambient_key(minio, proxy, monkeypatch):
    query = pennon.open(URI, storage_options=minio.options).scan()
    text = query.plan().to_json()
    assert "hush" not in text + query.explain() + repr(query)
    described = json.loads(text)
    described["storage_options"] |= {"aws_endpoint": proxy.url, "use_ambient_credentials": "true"}
    plan = pennon.Plan.from_json(json.dumps(described))
    for copy in (plan, pickle.loads(pickle.dumps(plan))):
        with pytest.raises(pennon.StorageError, match="only a plan names the endpoint"):
            copy.execute()
    assert not proxy.requests
    assert_tables_equal(plan.execute(storage_options={"endpoint": proxy.url}), LATEST)
    monkeypatch.setenv("AWS_ENDPOINT", proxy.url)
    assert_tables_equal(plan.execute(), LATEST)


@pytest.mark.usefixtures("keys_in_environment")
def test_a_pickle_may_use_its_workers_key(minio):
    query = pennon.open(URI, storage_options=minio.place).scan()
    assert_tables_equal(pickle.loads(pickle.dumps(query)), LATEST)
    plan = pickle.loads(pickle.dumps(query.plan()))
    assert_tables_equal(pickle.loads(pickle.dumps(plan.execute())), LATEST)


def test_a_base_path_may_be_remote_but_not_local(minio, table, tmp_path):
    table.shallow_clone(str(tmp_path / "clone"), 2, storage_options=minio.options)
    assert_latest(tmp_path / "clone", minio.options)

    local = lance.write_dataset(pa.table({"secret": [1]}), tmp_path / "local")
    local.shallow_clone(str(tmp_path / "pointer"), 1)
    for manifest in tmp_path.glob("pointer/_versions/*.manifest"):
        minio.send("PUT", f"/tables/pointer/_versions/{manifest.name}", manifest.read_bytes())
    with pytest.raises(pennon.CorruptError, match="may not name a local directory"):
        read("s3://tables/pointer", minio.options)


def test_a_forked_child_leaves_its_parents_connections_alone(proxy):
    code = """
        import json, os, sys, pennon
        table = pennon.open(sys.argv[1], storage_options=json.loads(sys.argv[2]))
        child = os.fork()
        counts = {table.count_rows("text != 'x'") for _ in range(3)}
        if child == 0:
            os._exit(counts != {2997})
        print(*counts, os.waitpid(child, 0)[1])
    """
    assert run_python(code, URI, json.dumps(proxy.options)).split() == ["2997", "0"]
