"""The part of S3 that Braket's clients use. Opening a task's folder has its circuits run."""

import hashlib
import re
from collections.abc import Iterator
from email.utils import formatdate
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote, unquote

from qjobs.emulator import results, wire
from qjobs.emulator.database import Database, Task
from qjobs.emulator.wire import HttpResponse, Request, ServiceError

_BUCKET_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]")
_TASK_FOLDER = re.compile(r"/([0-9a-f-]{36})(?=/)")
_MOST_KEYS = 1_000  # S3's page size.
_AFTER_ALL = "\U0010ffff"  # Appended to a prefix, this sorts after every key under it.


class _Entry(NamedTuple):
    """An object of a listing or, without a body, a common prefix."""

    key: str
    modified: float = 0.0
    body: bytes | None = None


def create(database: Database, request: Request, bucket: str) -> HttpResponse:
    if request.query:
        return HttpResponse(200)  # A policy or another setting, which changes nothing here.
    if not _BUCKET_NAME.fullmatch(bucket):
        raise ServiceError(400, "InvalidBucketName", "The bucket's name is not valid.")
    if database.has_bucket(bucket) and request.region not in ("", "us-east-1"):
        raise ServiceError(409, "BucketAlreadyOwnedByYou", "You already own this bucket.")
    database.put("buckets", bucket)
    return HttpResponse(200)


def head(database: Database, request: Request, bucket: str) -> HttpResponse:
    _require(database, bucket)
    return HttpResponse(200)


def put_object(database: Database, request: Request, bucket: str, key: str) -> HttpResponse:
    _require(database, bucket)
    with database.transaction():
        held = "SELECT 1 FROM objects WHERE bucket = ? AND key = ?"
        if request.only_if_new and database.run(held, bucket, key):
            raise ServiceError(412, "PreconditionFailed", "The object exists already.")
        database.put("objects", bucket, key, None, request.now, request.body)
    return HttpResponse(200, headers={"ETag": _etag(request.body)})


def get_object(database: Database, request: Request, bucket: str, key: str) -> HttpResponse:
    _require(database, bucket)
    _open_folders(database, request, key)
    query = "SELECT task, modified, body FROM objects WHERE bucket = ? AND key = ?"
    for number, modified, body in database.run(query, bucket, key):
        task = database.task("number", number)
        if body is not None and _is_visible(task, request):
            headers = {"ETag": _etag(body), "Last-Modified": formatdate(modified, usegmt=True)}
            return HttpResponse(200, body, headers)
    raise ServiceError(404, "NoSuchKey", "The specified key does not exist.")


def list_objects(database: Database, request: Request, bucket: str) -> HttpResponse:
    _require(database, bucket)
    query = request.query
    most = query.get("max-keys", str(_MOST_KEYS))
    if query.get("list-type") != "2" or not (most.isdecimal() and len(most) < 11):
        raise ServiceError(400, "InvalidArgument", "Use ListObjectsV2 and a whole max-keys.")
    size = min(int(most), _MOST_KEYS)
    prefix, delimiter = query.get("prefix", ""), query.get("delimiter", "")
    after = unquote(query.get("continuation-token", "")) or query.get("start-after", "")
    found = list(islice(_entries(database, request, bucket, prefix, delimiter, after), size + 1))
    shown = found[:size]
    listing = {
        "Name": bucket,
        "Prefix": prefix,
        "Delimiter": delimiter,
        "MaxKeys": size,
        "KeyCount": len(shown),
        "IsTruncated": "false",
        "Contents": [
            {"Key": key, "LastModified": wire.timestamp(at), "ETag": _etag(body), "Size": len(body)}
            for key, at, body in shown
            if body is not None
        ],
        "CommonPrefixes": [{"Prefix": key} for key, _, body in shown if body is None],
    }
    if 0 < size < len(found):
        last = shown[-1].key + (_AFTER_ALL if shown[-1].body is None else "")
        listing |= {"IsTruncated": "true", "NextContinuationToken": quote(last)}
    return wire.xml_response("ListBucketResult", listing)


def _entries(
    database: Database, request: Request, bucket: str, prefix: str, delimiter: str, after: str
) -> Iterator[_Entry]:
    """Entries in key order. Listing a task's folder as a common prefix does not run it."""
    _open_folders(database, request, max(prefix, after))
    query = (
        "SELECT key, task, modified, body FROM objects "
        "WHERE bucket = ? AND key >= ? AND key < ? AND key != ? ORDER BY key LIMIT 1"
    )
    end = prefix + _AFTER_ALL
    while rows := database.run(query, bucket, max(prefix, after), end, after):
        key, number, modified, body = rows[0]
        task = database.task("number", number)
        cut = key.find(delimiter, len(prefix)) if delimiter else -1
        if task and not _is_visible(task, request):
            after = f"{task.directory}/{_AFTER_ALL}"
        elif cut >= 0:
            folder = key[: cut + len(delimiter)]
            after = folder + _AFTER_ALL
            yield _Entry(folder)
        elif task and body is None:
            results.write(database, task)
        else:
            after = key
            yield _Entry(key, modified, body)


def _open_folders(database: Database, request: Request, key: str) -> None:
    for name in _TASK_FOLDER.findall(key):
        task = database.task("id", name)
        if task and _is_visible(task, request):
            results.write(database, task)


def _require(database: Database, bucket: str) -> None:
    if not database.has_bucket(bucket):
        raise ServiceError(404, "NoSuchBucket", "The specified bucket does not exist.")


def _is_visible(task: Task | None, request: Request) -> bool:
    """Whether the objects of a task, or those that a client put there, can be seen yet."""
    if task is None:
        return True
    return task.has_run and request.now >= (task.ended or 0) + request.faults.late_results


def _etag(body: bytes) -> str:
    return f'"{hashlib.md5(body, usedforsecurity=False).hexdigest()}"'
