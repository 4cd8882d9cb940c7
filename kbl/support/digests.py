"""Short content digests, which detect changes. They are not meant to resist forgery."""

import hashlib
import json
from typing import Any

_DIGEST_BYTES = 8
_JSON_ENCODER = json.JSONEncoder(sort_keys=True)  # `json.dumps` would build one for each value


def compute_digest(value: Any) -> str:
    """Return 16 hexadecimal digits that identify `value`, which is anything that JSON can represent."""
    return hashlib.blake2b(_JSON_ENCODER.encode(value).encode(), digest_size=_DIGEST_BYTES).hexdigest()
