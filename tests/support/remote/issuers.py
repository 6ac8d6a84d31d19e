"""Mocks of the services that hand out credentials, and certificates for TLS."""

import hashlib
import hmac
import re
import subprocess
import time
from urllib.parse import urlsplit

from support.remote.loopback import Reply, Server


def iso_time(seconds_from_now):
    return time.strftime("%FT%TZ", time.gmtime(time.time() + seconds_from_now))


def key_id_of(request):
    found = re.search("Credential=([^/]*)", request.headers.get("Authorization", ""))
    return found and found[1]


def secret_of(key_id):
    """The secret of each key that these mocks know."""
    return f"hush-{key_id}"


def aws_key(key_id):
    return {"aws_access_key_id": key_id, "aws_secret_access_key": secret_of(key_id)}


def is_signed_right(request):
    """Whether its Signature Version 4 is that of the key which it names."""
    fields = re.fullmatch(
        "AWS4-HMAC-SHA256 Credential=([^/]*)/(.*), SignedHeaders=(.*), Signature=(.*)",
        request.headers["Authorization"],
    )
    key_id, scope, names, signature = fields.groups()
    target = urlsplit(request.target)
    lines = [request.method, target.path or "/", target.query]
    lines += [f"{name}:{request.headers[name]}" for name in names.split(";")]
    lines += ["", names, hashlib.sha256(request.body).hexdigest()]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    statement = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"
    expected = f"AWS4{secret_of(key_id)}".encode()
    for step in *scope.split("/"), statement:
        expected = hmac.digest(expected, step.encode(), "sha256")
    return expected.hex() == signature


def key_fields(key_id, seconds=3600):
    secrets = {"SecretAccessKey": secret_of(key_id), "SessionToken": "hush-session"}
    return {"AccessKeyId": key_id, "Expiration": iso_time(seconds)} | secrets


def key_xml(key_id, seconds=3600):
    fields = (f"<{name}>{value}</{name}>" for name, value in key_fields(key_id, seconds).items())
    return f"<Credentials>{''.join(fields)}</Credentials>"


class Sts(Server):
    """Gives out keys, for `seconds`, whose id is the role's name."""

    def __init__(self):
        super().__init__(self.assume)
        self.seconds = 3600

    def assume(self, request):
        action = request.form["Action"]
        if action == "AssumeRole" and not is_signed_right(request):
            return self.failure(403, "SignatureDoesNotMatch")
        key = key_xml(request.form["RoleArn"], self.seconds)
        return Reply(200, f"<Response><{action}Result>{key}</{action}Result></Response>")

    def failure(self, status, code):
        return Reply(status, f"<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>")


def openssl(*arguments, **options):
    subprocess.run(["openssl", *arguments], check=True, capture_output=True, **options)


def make_certificate(folder, subject="IP:127.0.0.1"):
    """Writes the files "cert", which has signed itself, and "key"."""
    folder.mkdir(exist_ok=True)
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert"]
    openssl(
        *request, "-subj", f"/CN={folder.name}", "-addext", f"subjectAltName={subject}", cwd=folder
    )
    return folder
