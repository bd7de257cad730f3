"""The types of what a run stores."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Site:
    endpoint: str
    account: str
    region: str
    bucket: str
    prefix: str

    @property
    def default_bucket(self) -> str:
        return f"amazon-braket-{self.region}-{self.account}"
