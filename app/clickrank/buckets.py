"""Reaching S3, for logs and stores alike. Keys, region and endpoint come from `AWS_*` variables."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from clickrank.errors import (
    ClickrankError,
    LogError,
    OptionError,
    StoreError,
    TransientLogError,
    TransientStoreError,
)

if TYPE_CHECKING:
    from obstore.store import S3Store

SCHEME = "s3://"
CREDENTIAL_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
)
UNREACHABLE_KEY = (
    "a key with //, /./, /../ or a control character cannot be read: "
    "check the name, or copy the object to a key without them and delete it"
)
FAULTS = {
    "empty path segment|illegal character sequence": UNREACHABLE_KEY,
    "NoSuchBucket": "there is no such bucket: create it, or check its name and AWS_REGION",
    "redirect": "the bucket is in another region: set AWS_REGION",
    "40[13] (Forbidden|Unauthorized)": "access is denied: check the AWS_* keys and their rights",
    "404 Not Found": "there is no such object: check the name",
    "400 Bad Request(?!.*RequestTimeout)": "the request is refused: check the AWS_* variables",
}
"""Mistakes. Any other failure is worth a retry."""
TRANSIENT = {LogError: TransientLogError, StoreError: TransientStoreError}
OUTAGE_SECONDS = 120
SLOWEST_BYTES_A_SECOND = 250_000


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the key in `s3://bucket/key`."""
    bucket, _, key = url.removeprefix(SCHEME).partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
        raise OptionError(f"{url} names no bucket: write s3://bucket/prefix.")
    return bucket, key


def open_bucket(
    name: str, patient: bool = False, outlasting: bool = False, upload_bytes: int = 0
) -> "S3Store":
    """A client that gives up within seconds or, if patient, allows for large transfers.

    An outlasting one keeps retrying through an outage. The wait for a reply includes the time
    to send the request, so it grows with `upload_bytes`.
    """
    try:
        from obstore.store import S3Store
    except ImportError:
        raise OptionError("s3:// needs the s3 extra: pip install 'clickrank[s3]'") from None
    _check_credentials()
    retries, seconds = (100, OUTAGE_SECONDS) if outlasting else (4, 60) if patient else (2, 3)
    reply_seconds = (30 if patient else 3) + upload_bytes // SLOWEST_BYTES_A_SECOND
    return S3Store(
        name,
        client_options={
            "allow_http": True,  # Only an endpoint that the user spelled with http:// is plain.
            "connect_timeout": "2s",
            "read_timeout": f"{reply_seconds}s",
            "timeout": "1h" if patient else "10s",
        },
        retry_config={
            "max_retries": retries,
            "retry_timeout": timedelta(seconds=seconds),
            "backoff": {
                "init_backoff": timedelta(seconds=0.1),
                "max_backoff": timedelta(seconds=3),
                "base": 2,
            },
        },
    )


@contextmanager
def reaching(url: str, error_type: type[LogError | StoreError]) -> Iterator[None]:
    """Turn whatever goes wrong with S3 into one line."""
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        raise _reworded(url, str(error), error_type) from None
    except ValueError as error:
        if "Could not parse path" not in str(error):
            raise
        raise error_type(f"{url}: {UNREACHABLE_KEY}.") from None


def _reworded(url: str, message: str, error_type: type[LogError | StoreError]) -> ClickrankError:
    for pattern, fault in FAULTS.items():
        if re.search(pattern, message, re.DOTALL):
            return error_type(f"{url}: {fault}.")
    cause = message.partition("\n")[0].rpartition(" - ")[2][:200]
    return TRANSIENT[error_type](
        f"{url}: S3 failed ({cause}): check the network, AWS_ENDPOINT_URL and the AWS_* keys."
    )


def _check_credentials() -> None:
    # Without keys obstore asks the instance's metadata service, and overlooks this AWS switch.
    switched_off = os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
    if switched_off and not any(map(os.environ.get, CREDENTIAL_VARIABLES)):
        raise OptionError("s3:// needs keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
