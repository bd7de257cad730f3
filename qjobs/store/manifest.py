"""`run.json`: everything about a run that never changes."""

import json
import time
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from qjobs import __version__
from qjobs.digest import digest
from qjobs.errors import DamagedRunError, InputError
from qjobs.orders.plan import Plan, Sharding
from qjobs.store.schema import Site, StoredMap, StoredTable

FORMAT_VERSION = 1
_LIBRARIES = ("numpy", "zarr", "qiskit", "qiskit-aer", "botocore", "scikit-learn")


def _versions() -> dict[str, str]:
    from importlib.metadata import version

    return {"qjobs": __version__} | {name: version(name) for name in _LIBRARIES}


@dataclass(frozen=True)
class Manifest:
    """A run's specification. `docs/store-format.md` describes the fields."""

    identity: dict[str, Any]
    backend: str
    qubits: int
    seed: int
    plan: Plan
    sharding: Sharding
    feature_map: StoredMap | None = None
    noise: dict[str, float | None] | None = None
    device: dict[str, Any] | None = None  # Read only as `StoredRun.device`, which is typed.
    site: Site | None = None
    table: StoredTable | None = None
    command: str | None = None
    uuid: str = field(default_factory=lambda: uuid.uuid4().hex)
    created_at: float = field(default_factory=time.time)
    versions: dict[str, str] = field(default_factory=_versions)

    @property
    def fingerprint(self) -> str:
        return digest(self.identity)

    @property
    def training(self) -> str | None:
        """Equal for runs whose angles were trained on the same rows for the same circuit."""
        return self.table.get("training") if self.table else None

    @property
    def paid(self) -> bool:
        return self.device is not None

    @property
    def unlabelled(self) -> bool:
        """Whether it was imported without labels."""
        return self.table is not None and self.table.get("unlabelled", False)

    @property
    def source(self) -> str:
        """Where the counts come from."""
        if self.backend == "imported":
            return "imported"
        if not self.paid:
            return "simulated"
        if self.backend.startswith("emulator:"):
            return "emulated"
        endpoint = self.site.endpoint if self.site else ""
        at_aws = endpoint.endswith((".amazonaws.com", ".api.aws"))
        return "hardware" if at_aws and endpoint.startswith("https://") else "another endpoint"

    def to_bytes(self) -> bytes:
        head = {"format_version": FORMAT_VERSION, "fingerprint": self.fingerprint}
        return json.dumps(head | asdict(self), indent=1).encode()

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        try:
            document = json.loads(content)
            written_as = document.pop("format_version")
            if written_as <= FORMAT_VERSION:
                del document["fingerprint"]
                plan = document["plan"]
                plan |= {key: tuple(value) for key, value in plan.items() if type(value) is list}
                document["plan"] = Plan(**plan)
                document["sharding"] = Sharding(**document["sharding"])
                document["site"] = Site(**document["site"]) if document.get("site") else None
                return cls(**document)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedRunError(
                f"run.json of {name!r} is damaged ({error}). Put back a copy of it."
            ) from error
        raise InputError(
            f"Run {name!r} is in format version {written_as}, from a newer qjobs; this one reads "
            f"up to version {FORMAT_VERSION}. Upgrade qjobs. Nothing was changed."
        )
