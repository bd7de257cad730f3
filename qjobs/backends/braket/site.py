"""Where a paid run lives: its endpoint, account, region and bucket, which never change."""

import json
import re

from qjobs.backends.braket.service import MissingError, Service
from qjobs.backends.protocol import DeniedError, RefusedError
from qjobs.devices import Device, LiveDevice, with_capabilities
from qjobs.errors import InputError
from qjobs.store.schema import Site

EMULATOR = "emulator"
# What the policy of Braket's service role, AmazonBraketServiceRolePolicy, allows.
_BUCKET_PREFIX = "amazon-braket-"
_BUCKET_RULE = (
    f"Braket writes only to a bucket of your own account that is named {_BUCKET_PREFIX}*, "
    "or that has ABAC enabled and the tag AmazonBraket=true."
)


def locate(
    service: Service, region: str, s3: str | None, pinned: Site | None, emulated: bool
) -> Site:
    """The site that these credentials reach, which must be the `pinned` one if there is one."""
    endpoint = EMULATOR if emulated else service.endpoint
    if pinned:
        _require_same("endpoint", pinned.endpoint, endpoint)
    account = service.ask("sts", "get_caller_identity")["Account"]
    if pinned:
        _require_same("AWS account", pinned.account, account)
        _require_same("region", pinned.region, region)
        return pinned
    if s3 is None:
        return Site(endpoint, account, region, _default_bucket(region, account), "qjobs")
    found = re.fullmatch(
        r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:/[\w.=-]*[\w=-])*)/?", s3, re.A
    )
    if not found or len(found[2]) > 200:
        raise InputError(
            f"--s3 must look like s3://bucket/prefix, in letters, digits and ._=-, not {s3!r}. "
            f"{_BUCKET_RULE}"
        )
    return Site(endpoint, account, region, found[1], found[2][1:] or "qjobs")


def ensure_bucket(service: Service, site: Site) -> None:
    """Make Braket's usual bucket if it is missing. Any other must exist, and be open to Braket."""
    try:
        # Anyone can take a bucket's name, and results must not go to a stranger.
        service.ask("s3", "head_bucket", Bucket=site.bucket, ExpectedBucketOwner=site.account)
    except MissingError:
        if site.bucket != _default_bucket(site.region, site.account) and site.endpoint != EMULATOR:
            raise InputError(
                f"The bucket {site.bucket!r} does not exist. {_BUCKET_RULE} Nothing was sent."
            ) from None
        located = {"CreateBucketConfiguration": {"LocationConstraint": site.region}}
        # S3 refuses to be told its default region.
        place = {} if site.region == "us-east-1" else located
        service.ask("s3", "create_bucket", Bucket=site.bucket, **place)
    except DeniedError:
        raise InputError(
            f"These credentials may not list the bucket {site.bucket!r}, or the account "
            f"{site.account} does not own it, so results could not be collected. Grant "
            "s3:ListBucket on it, or give another with --s3. Nothing was sent."
        ) from None
    if not site.bucket.startswith(_BUCKET_PREFIX) and _lacks_braket_tag(service, site.bucket):
        raise InputError(
            f"Braket could not write results to the bucket {site.bucket!r}. {_BUCKET_RULE} "
            "Tag it, or give another with --s3. Nothing was sent."
        )


def _default_bucket(region: str, account: str) -> str:
    return f"{_BUCKET_PREFIX}{region}-{account}"


def _lacks_braket_tag(service: Service, bucket: str) -> bool:
    """Whether the tag is known to be absent. AWS's own policy for users cannot read tags."""
    try:
        tags = service.ask("s3", "get_bucket_tagging", Bucket=bucket)["TagSet"]
    except MissingError:  # S3's answer for a bucket without any tags.
        return True
    except (RefusedError, KeyError):  # Not allowed, or an endpoint that keeps no tags.
        return False
    return not any(
        (tag["Key"].lower(), tag["Value"].lower()) == ("amazonbraket", "true") for tag in tags
    )


def live_device(service: Service, listed: Device) -> LiveDevice:
    answer = service.ask("braket", "get_device", deviceArn=listed.arn)
    status, capabilities = answer["deviceStatus"], answer["deviceCapabilities"]
    if status == "RETIRED":  # It may describe nothing, but its old tasks can still be collected.
        return LiveDevice(listed, status, "{}")
    return LiveDevice(with_capabilities(listed, json.loads(capabilities)), status, capabilities)


def _require_same(what: str, pinned: str, found: str) -> None:
    if pinned != found:
        raise InputError(
            f"This run belongs to the {what} {pinned}, but your settings reach {found}. Its tasks "
            "cannot be found there and would be paid for again, so nothing was sent. "
            "Check AWS_PROFILE and AWS_ENDPOINT_URL."
        )
