"""Directory catalogs that pylance writes, and mocks of catalog servers, written from the published
specifications of the Lance REST namespace and of Apache Polaris."""

import base64
import json
import shutil
from urllib.parse import quote, unquote, urlsplit

import lance
import lance.namespace
import pyarrow as pa
from lance_namespace import CreateNamespaceRequest, DeclareTableRequest

import pennon
from support.remote.loopback import Reply, Server

CREDENTIAL = "reader:hush-client-secret"

# Each of these tables has its own name in every row.
TABLES = [
    ("top",),
    ("shop", "items"),
    ("shop", "a$b"),
    ("shop", "eu.west", "größe 5%41?#&.v2`"),
]


def rows_of(table_id, version=2):
    return pa.table({"id": range(3 * version), "name": ["/".join(table_id)] * 3 * version})


def write_catalog(root, **properties):
    """TABLES, each with two versions; the declared table shop.soon; and the namespace unused."""
    client = lance.namespace.DirectoryNamespace(root=str(root), **properties)
    for levels in ["shop"], ["shop", "eu.west"], ["unused"]:
        client.create_namespace(CreateNamespaceRequest(id=levels))
    for table_id in TABLES:
        place = {"namespace_client": client, "table_id": list(table_id)}
        lance.write_dataset(rows_of(table_id, 1), **place)
        lance.write_dataset(rows_of(table_id).slice(3), mode="append", **place)
    client.declare_table(DeclareTableRequest(id=["shop", "soon"]))
    return client


def open_table(catalog, table_id, **options):
    return pennon.open(catalog=catalog, namespace=table_id[:-1], table=table_id[-1], **options)


def json_reply(value, status=200):
    return Reply(status, json.dumps(value), {"Content-Type": "application/json"})


class MockCatalog(Server):
    """`tables` maps identifiers to descriptions, or to functions that make them. Listings have one
    entry on a page. With `needs_token`, only the tokens in `valid` are let in. New tables go below
    `root`."""

    def __init__(self, tables):
        super().__init__(self.route)
        self.tables = tables
        self.created_namespaces = set()
        self.root = None
        self.needs_token = False
        self.valid = set()
        self.issued = 0
        self.lifetime = 3600

    def catalog(self, **options):
        return pennon.Catalog(self.kind, **(self.options | options))

    def route(self, request):
        if request.path == self.token_path:
            return self.issue_token(request)
        given = request.headers.get("Authorization", "")
        if self.needs_token and given.removeprefix("Bearer ") not in self.valid:
            return self.failure(401, f"not let in with {given or 'nothing'}")
        steps = [unquote(step) for step in urlsplit(request.target).path.split("/")[1:]]
        return self.answer(request, steps)

    def issue_token(self, request):
        assert request.form["grant_type"] == "client_credentials"
        given = base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode()
        if given != CREDENTIAL:
            return json_reply({"error": "invalid_client", "error_description": given}, 401)
        self.issued += 1
        token = f"hush-token-{self.issued}"
        self.valid.add(token)
        return json_reply({"access_token": token, "expires_in": self.lifetime})

    def description(self, table_id):
        found = self.tables.get(table_id)
        return found() if callable(found) else found

    def namespaces(self):
        above_tables = {key[:depth] for key in self.tables for depth in range(len(key))}
        return above_tables | self.created_namespaces | {()}

    def namespaces_in(self, space):
        return sorted(key for key in self.namespaces() if key and key[:-1] == space)

    def create_namespace(self, key):
        if key[:-1] not in self.namespaces():
            return self.failure(404, "its parent does not exist")
        if key in self.namespaces():
            return self.failure(409, "it exists")
        self.created_namespaces.add(key)
        return json_reply({})

    def drop_namespace(self, key):
        if self.tables_in(key) or self.namespaces_in(key):
            return self.failure(409, "it is not empty")
        if key not in self.created_namespaces:
            return self.failure(404, "it does not exist")
        self.created_namespaces.remove(key)
        return json_reply({})

    def create_table(self, key, description):
        if key[:-1] not in self.namespaces():
            return self.failure(404, "its namespace does not exist")
        if key in self.tables:
            return self.failure(409, "it exists")
        self.created_namespaces.add(key[:-1])
        self.tables[key] = description
        return json_reply(description)

    def tables_in(self, space):
        return sorted(key for key in self.tables if key[:-1] == space)

    def page(self, request, member, entries):
        parameter, token_member = self.paging
        at = int(request.query.get(parameter, "&=0").removeprefix("&="))
        token = f"&={at + 1}" if at + 1 < len(entries) else None
        return json_reply({member: entries[at : at + 1], token_member: token})


class MockRest(MockCatalog):
    """`versions` maps the versions of any table to the paths of their manifests. A declared table
    is described with `vended` and `manages_versions`."""

    kind = "rest"
    token_path = "/oauth/token"
    paging = ("page_token", "page_token")

    def __init__(self, tables):
        super().__init__(tables)
        self.options = {"uri": self.url, "allow_http": True}
        self.versions = {}
        self.vended, self.manages_versions = {}, False

    def failure(self, status, message):
        return json_reply({"error": message, "code": 18}, status)

    def declare(self, key):
        name = quote("-".join(key)) if "://" in self.root else "-".join(key)
        location = f"{self.root}/{name}"
        facts = {"storage_options": self.vended, "managed_versioning": self.manages_versions}
        return self.create_table(key, {"location": location} | facts)

    def create_version(self, fields):
        if fields["version"] in self.versions:
            return self.failure(409, "another writer has that version")
        self.versions[fields["version"]] = fields["manifest_path"]
        return json_reply({"version": fields})

    def answer(self, request, steps):
        _, noun, joined, *operation = steps
        key = tuple(filter(None, joined.split(request.query.get("delimiter", "$"))))
        versions = [{"version": n, "manifest_path": path} for n, path in self.versions.items()]
        versions.sort(key=lambda entry: entry["version"], reverse="descending" in request.query)
        match request.method, noun, operation:
            case "GET", "namespace", ["list"]:
                return self.page(request, "namespaces", [k[-1] for k in self.namespaces_in(key)])
            case "GET", "namespace", ["table", "list"]:
                return self.page(request, "tables", [k[-1] for k in self.tables_in(key)])
            case "POST", "table", ["describe"] if key in self.tables:
                return json_reply(self.description(key))
            case "POST", "namespace", ["create"]:
                return self.create_namespace(key)
            case "POST", "namespace", ["drop"]:
                return self.drop_namespace(key)
            case "POST", "table", ["declare"]:
                return self.declare(key)
            case "POST", "table", ["drop"] if key in self.tables:
                shutil.rmtree(self.tables.pop(key)["location"], ignore_errors=True)
                return json_reply({})
            case "POST", "table", ["version", "create"]:
                return self.create_version(json.loads(request.body))
            case "POST", "table", ["version", "list"]:
                return self.page(request, "versions", versions)
            case "POST", "table", ["version", "describe"]:
                for entry in versions:
                    if entry["version"] == json.loads(request.body)["version"]:
                        return json_reply({"version": entry})
        return self.failure(404, "not found")


class MockPolaris(MockCatalog):
    """Its one warehouse is "my lake", and every namespace has the Iceberg table "ice".

    Like the real server, it ignores the header that asks for credentials, stores whatever location
    it is given, touches no file, and lists generic tables on one page. With `refuses_delegation` it
    refuses that header, as the specification has a server do that cannot vend.
    """

    kind = "polaris"
    token_path = "/api/catalog/v1/oauth/tokens"
    paging = ("pageToken", "next-page-token")

    def __init__(self, tables):
        super().__init__(tables)
        self.needs_token = True
        self.refuses_delegation = False
        self.options = {
            "uri": f"{self.url}/api/catalog/",
            "warehouse": "my lake",
            "credential": CREDENTIAL,
            "allow_http": True,
        }

    def failure(self, status, message):
        return json_reply({"error": {"message": message, "code": status}}, status)

    def levels(self, joined):
        space = tuple(filter(None, joined.split("\x1f")))
        return space if space in self.namespaces() else None

    def answer_about_tables(self, request, space, name):
        if self.refuses_delegation and request.headers["Polaris-Generic-Table-Access-Delegation"]:
            return self.failure(400, "credentials cannot be vended")
        match request.method, name:
            case "GET", []:
                entries = [{"namespace": space, "name": key[-1]} for key in self.tables_in(space)]
                return json_reply({"identifiers": entries, "next-page-token": None})
            case "POST", []:
                table = json.loads(request.body)
                return self.create_table((*space, table["name"]), {"table": table})
            case "GET", _ if (*space, *name) in self.tables:
                return json_reply(self.description((*space, *name)))
            case "DELETE", _ if self.tables.pop((*space, *name), None):
                return Reply(204)
        return self.failure(404, "it does not exist")

    def answer(self, request, steps):
        match steps[2:]:
            case ["v1", "my lake", "namespaces"] if request.method == "POST":
                return self.create_namespace(tuple(json.loads(request.body)["namespace"]))
            case ["v1", "my lake", "namespaces"]:
                if (space := self.levels(request.query.get("parent", ""))) is not None:
                    return self.page(request, "namespaces", self.namespaces_in(space))
            case ["v1", "my lake", "namespaces", joined] if space := self.levels(joined):
                if request.method == "DELETE":
                    return self.drop_namespace(space)
                location = "/".join([self.root, *space, ""])
                return json_reply({"namespace": space, "properties": {"location": location}})
            case ["v1", "my lake", "namespaces", joined, "tables"] if space := self.levels(joined):
                return self.page(request, "identifiers", [{"namespace": space, "name": "ice"}])
            case ["polaris", "v1", "my lake", "namespaces", joined, "generic-tables", *name]:
                if space := self.levels(joined):
                    return self.answer_about_tables(request, space, name)
        return self.failure(404, "it does not exist")


def generic_table(location, table_format="lance"):
    return {"table": {"name": "", "format": table_format, "base-location": location}}
