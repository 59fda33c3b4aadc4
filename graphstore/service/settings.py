"""The service's settings. This module has no heavy imports, so the CLI can show the defaults."""

from dataclasses import dataclass

from graphstore import DEFAULT_FMR, DEFAULT_FPIR


@dataclass(frozen=True)
class ServiceSettings:
    """The limits and decision rates of one server.

    Attributes:
        max_upload_megabytes: The limit on the size of a request body.
        queue_size: The limit on running and waiting requests of one kind.
        erasure_delay_seconds: How long deletes accumulate, so that they share one erasure.
        fpir: The false-positive identification rate of `/identify`.
        fmr: The false-match rate of `/verify`.
        max_failed_verifications: The limit on one subject's failures within `verification_window_seconds`.
        verification_window_seconds: How long a failed verification counts.
        keys_only: Whether the two token files are neither created nor accepted.
    """

    max_upload_megabytes: int = 32
    queue_size: int = 64
    erasure_delay_seconds: int = 30
    fpir: float = DEFAULT_FPIR
    fmr: float = DEFAULT_FMR
    max_failed_verifications: int = 5
    verification_window_seconds: int = 300
    keys_only: bool = False

    @property
    def max_upload_bytes(self) -> int:
        """`max_upload_megabytes` in bytes."""
        return self.max_upload_megabytes * 10**6
