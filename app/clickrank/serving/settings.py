"""What a server is told when it starts."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    store: str
    version: str | None = None
    """Serve this version, and do not follow the live one."""
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    ads: Path | None = None
    log_dir: Path | None = None
    api_key: str | None = field(default=None, repr=False)
    no_auth: bool = False
    """Allow an address beyond loopback without a key."""
    max_body_bytes: int = 8 << 20
    poll_seconds: float = 0.25
    """How often the live pointer and the table of ads are looked at."""
