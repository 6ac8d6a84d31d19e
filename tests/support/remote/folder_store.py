"""A local folder as a web site, and as the reading half of the XML API that S3 and Google Cloud
Storage share. Each folder in it is a bucket. Nothing is authenticated."""

import mmap
import re
import time
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape

from support.remote.loopback import Reply


def refusal(status, code, message=""):
    return Reply(status, f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>")


def file_reply(path, request):
    if not path.is_file():
        return refusal(404, "NoSuchKey")
    size = path.stat().st_size
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if size else b"")
    headers = {"ETag": f'"{size}"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
    wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("Range", ""))
    if not wanted:
        return Reply(200, content, headers)
    first = int(wanted[1]) if wanted[1] else max(0, size - int(wanted[2]))
    last = min(int(wanted[2]), size - 1) if wanted[1] and wanted[2] else size - 1
    if first >= size:
        return refusal(416, "InvalidRange")
    headers["Content-Range"] = f"bytes {first}-{last}/{size}"
    return Reply(206, content[first : last + 1], headers)


def listing(bucket, query, page_size):
    prefix = query.get("prefix", "")
    folder = bucket / prefix.rpartition("/")[0]
    paths = folder.glob("*" if query.get("delimiter") else "**/*")
    keys = {f"{path.relative_to(bucket)}{'/' * path.is_dir()}": path for path in paths}
    if not query.get("delimiter"):
        keys = {key: path for key, path in keys.items() if path.is_file()}
    after = query.get("continuation-token", query.get("start-after", ""))
    rest = sorted(key for key in keys if key.startswith(prefix) and key > after)
    page = rest[: min(page_size, int(query.get("max-keys", page_size)))]
    parts = [f"<IsTruncated>{str(page != rest).lower()}</IsTruncated>"]
    if page != rest:
        parts.append(f"<NextContinuationToken>{escape(page[-1])}</NextContinuationToken>")
    for key in page:
        if key.endswith("/"):
            parts.append(f"<CommonPrefixes><Prefix>{escape(key)}</Prefix></CommonPrefixes>")
        else:
            status = keys[key].stat()
            modified = time.strftime("%FT%T.000Z", time.gmtime(status.st_mtime))
            facts = f"<Size>{status.st_size}</Size><LastModified>{modified}</LastModified>"
            parts.append(f"<Contents><Key>{escape(key)}</Key>{facts}</Contents>")
    return Reply(200, f'<?xml version="1.0"?><ListBucketResult>{"".join(parts)}</ListBucketResult>')


def buckets_in(root, page_size=1000):
    def respond(request):
        bucket, _, key = request.path[1:].partition("/")
        if not Path(root, bucket).is_dir():
            return refusal(404, "NoSuchBucket")
        if key:
            return file_reply(Path(root, bucket, key), request)
        return listing(Path(root, bucket), request.query, page_size)

    return respond


def site_in(root):
    def respond(request):
        path = Path(root, request.path[1:])
        if not path.is_dir():
            return file_reply(path, request)
        names = ["../", *(quote(entry.name) + "/" * entry.is_dir() for entry in path.iterdir())]
        return Reply(200, "".join(f'<a href="{name}">{name}</a>\n' for name in names))

    return respond
