from hashlib import sha256


def digest_of(data: bytes) -> str:
    """Names a set of attempts, or an attempt's output."""
    return sha256(data).hexdigest()[:32]
