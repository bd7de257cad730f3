"""A bucket that Braket could not write to is refused before anything is paid."""

from contextlib import contextmanager

import pytest
from botocore.stub import Stubber

import qjobs
from qjobs.backends.braket.service import Service
from qjobs.backends.braket.site import ensure_bucket
from qjobs.store.schema import Site
from tests.support import PAID, angle_table

ACCOUNT = "123456789012"


@contextmanager
def checking(braket, bucket):
    """Yield S3's scripted answers, then check the bucket against them."""
    service = Service("us-east-1", braket.url)
    with Stubber(service._clients["s3"]) as s3:
        yield s3
        ensure_bucket(service, Site(braket.url, ACCOUNT, "us-east-1", bucket, "qjobs"))
        s3.assert_no_pending_responses()


def owned(s3, bucket):
    s3.add_response("head_bucket", {}, {"Bucket": bucket, "ExpectedBucketOwner": ACCOUNT})


def tagged(s3, key, value):
    s3.add_response("get_bucket_tagging", {"TagSet": [{"Key": key, "Value": value}]})


def test_brakets_prefix_or_its_tag_is_enough(braket):
    with checking(braket, "amazon-braket-lab") as s3:
        owned(s3, "amazon-braket-lab")
    with checking(braket, "lab") as s3:
        owned(s3, "lab")
        tagged(s3, "AmazonBraket", "True")


@pytest.mark.parametrize("tag", [None, ("AmazonBraket", "false"), ("Team", "true")])
def test_another_name_without_the_tag_is_refused(braket, tag):
    with pytest.raises(qjobs.InputError, match="AmazonBraket=true"), checking(braket, "lab") as s3:
        owned(s3, "lab")
        if tag:
            tagged(s3, *tag)
        else:
            s3.add_client_error("get_bucket_tagging", "NoSuchTagSet", http_status_code=404)


def test_tags_that_may_not_be_read_are_left_to_braket(braket):
    with checking(braket, "lab") as s3:
        owned(s3, "lab")
        s3.add_client_error("get_bucket_tagging", "AccessDenied", http_status_code=403)


def test_another_accounts_bucket_is_refused(braket):
    refusal = pytest.raises(qjobs.InputError, match="does not own it")
    with refusal, checking(braket, "amazon-braket-lab") as s3:
        s3.add_client_error("head_bucket", "403", http_status_code=403)


def test_a_rehearsal_takes_any_bucket():
    options = PAID | {"backend": "emulator:forte-1", "test": 0, "budget": 10}
    run = qjobs.submit(angle_table(3), **options, s3="s3://lab/kernels")
    assert run.status().state == "complete"
