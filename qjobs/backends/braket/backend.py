"""Sending, finding and collecting Braket tasks.

A task carries its attempt's whole description, in a tag and in its S3 prefix. So any copy of a run
can rebuild its ledger from the service: by search, and from S3 when search lags or when Braket has
forgotten a task, as it does after 90 days.
"""

import functools
import json
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np

from qjobs.arrays import Floats
from qjobs.backends.braket.account import Account
from qjobs.backends.braket.programs import Programs, action
from qjobs.backends.braket.results import (
    STATES,
    Document,
    circuit_documents,
    circuit_sources,
    has_counts,
    read_reply,
    reply_text,
)
from qjobs.backends.braket.service import MissingError, Service
from qjobs.backends.braket.site import ensure_bucket, live_device, locate
from qjobs.backends.braket.verbatim import VerbatimPrograms
from qjobs.backends.protocol import Keep, MissingResultsError, Pace, RefusedError, Reply
from qjobs.backends.simulated import experiment_of
from qjobs.devices import Chip, Device, known_devices
from qjobs.devices.placement import Place
from qjobs.errors import QjobsError, RunStoppedError
from qjobs.options import JobOptions
from qjobs.orders.batches import Batch
from qjobs.orders.blocks import Blocks
from qjobs.orders.controls import PROBES
from qjobs.orders.orders import Kind
from qjobs.orders.place_canary import PlaceCanary
from qjobs.store.ledger import Attempt
from qjobs.store.run import StoredRun
from qjobs.text import counted

# Braket allows 20 creations and 5 looks at a device a second.
# It does not publish how long a token lasts.
AWS_PACE = Pace(
    window=2_000,
    workers=16,
    sends_per_second=19.8,
    first_delay=0.5,
    longest_delay=30,
    search_delays=(0.5, 1.5, 4),
    token_lifetime=300,
    price_lifetime=1,
)
WAITING = ("CREATED", "QUEUED")
# Seconds for which a failed program set is given to show results, when it does not say how many
# shots it ran and when it says none: that count is promised only for a task that completed.
RESULT_GRACE = 30
EMPTY_RESULT_GRACE = 5


class BraketBackend:
    """Sends one run's tasks to one device.

    Args:
        listed: The device's entry in the price table.
        chip: The lattice that the run was planned for. None leaves placing to the compiler.
    """

    def __init__(self, account: Account, listed: Device, pace: Pace, chip: Chip | None) -> None:
        self.account = account
        self.service = account.service
        self.site = account.site
        self.live = live_device(self.service, listed)
        self.pace = pace
        self._listed = listed
        self._chip = chip
        self._run_id = account.run_id
        self._experiment = account.experiment
        self._prefix = f"{self.site.prefix}/{self._run_id}"
        self._stopped_in_queue: set[str] = set()
        self._canary: PlaceCanary | None = None
        # Actions that wait for their turn, each after the capabilities that it was written for.
        self._written: dict[Batch, tuple[str, str]] = {}

    @functools.cached_property
    def _programs(self) -> Programs:
        return Programs(self._blocks, self._experiment.angles, self._experiment.plan.bases)

    @functools.cached_property
    def _verbatim(self) -> VerbatimPrograms:
        return VerbatimPrograms(self._blocks, self._experiment.angles, self._experiment.plan.bases)

    @functools.cached_property
    def _blocks(self) -> Blocks:
        device = replace(self.live.device, chip=self._chip)
        return Blocks.for_device(self._experiment.feature_map, device)

    @functools.cached_property
    def _circuit_gates(self) -> int:
        plan = self._experiment.plan
        kinds: list[Kind] = ["bases"] if plan.bases else ["pairs"]
        if plan.check_pairs:
            kinds.append("pairs")
        return plan.pack * self._blocks.most_gates(*kinds)

    def max_circuits(self, shots: int) -> int | None:
        device = self.live.device
        return max(1, min(device.max_programs, device.task_shots(self._circuit_gates) // shots))

    def price(self, shots: int) -> Decimal:
        return self.live.device.price(shots)

    def refresh(self) -> str:
        self.live = live_device(self.service, self._listed)
        return self.live.capabilities

    def places(self) -> tuple[Place, ...]:
        """Each slot's place by today's calibration alone; empty if the compiler decides.

        Raises:
            RunStoppedError: The chip has no room for all the slots today.
        """
        if self._chip is None or self._blocks.layout is None:
            return ()
        device, pack = self.live.device, self._experiment.plan.pack
        places = self._blocks.layout.places(pack, device.chip)
        if len(places) < pack:
            smaller = f", or make a new run with --pack {len(places)}" if places else ""
            raise RunStoppedError(
                f"This run puts {counted(pack, 'block')} in each circuit, and today {device.name} "
                f"has working qubits for {len(places)}, so no new task was sent. Try again after "
                f"its next calibration, which is at least daily{smaller}."
            )
        return places

    def steer(self, canary: PlaceCanary) -> int:
        self._canary, layout = canary, self._blocks.layout
        self._written.clear()
        if layout is None or not canary.bad_slots:
            return 0
        chains = ([place.qubits[at] for at in layout.route.chain] for place in self._steered())
        return sum(map(canary.faults, chains))

    def obstacle(self) -> QjobsError | None:
        if closed := self.live.obstacle():
            return closed
        try:
            self.places()
        except RunStoppedError as error:
            return error
        return None

    def write_ahead(self, batch: Batch) -> None:
        capabilities = self.live.capabilities
        with suppress(QjobsError):  # `request` meets it again, and reports it.
            self._written[batch] = capabilities, action(self._sources(batch))

    def request(self, attempt: Attempt, batch: Batch) -> str:
        written_for, text = self._written.pop(batch, (None, ""))
        if written_for != self.live.capabilities:
            text = action(self._sources(batch))
        label = _label(attempt)
        request = {
            "clientToken": attempt.token,
            "deviceArn": self.live.device.arn,
            "shots": batch.shots * batch.circuits,
            "action": text,
            "outputS3Bucket": self.site.bucket,
            "outputS3KeyPrefix": f"{self._prefix}/{label}",
            "tags": self.account.tags | {"qjobs-attempt": label},
        }
        return json.dumps(request)

    def send(self, request: str) -> str:
        answer = self.service.call("braket", "create_quantum_task", **json.loads(request))
        return str(answer["quantumTaskArn"])

    def find(self, since: float) -> list[Attempt]:
        found = list(self._search(since))
        labels = {_label(attempt) for attempt in found}
        with suppress(RefusedError):  # Search alone serves where the bucket cannot be listed.
            for label in set(self.service.folders(self.site.bucket, self._prefix)) - labels:
                for folder in self.service.folders(self.site.bucket, f"{self._prefix}/{label}"):
                    owner = f"arn:aws:braket:{self.site.region}:{self.site.account}"
                    found += self._labelled(label, f"{owner}:quantum-task/{folder}", time.time())
        return found

    def collect(self, attempt: Attempt, batch: Batch, keep: Keep) -> Reply | str:
        task = self._task(attempt)
        if task["status"] not in STATES:
            return "queued" if task["status"] in WAITING else "running"
        texts: dict[str, str] = {}
        files: dict[str, Document] = {}

        def load(path: str) -> Document | None:
            if path not in files:
                key = f"{task['outputS3Directory']}/{path}"
                with suppress(MissingError):
                    body = self.service.ask("s3", "get_object", Bucket=self.site.bucket, Key=key)
                    texts[path] = body.decode("utf-8-sig")
                    files[path] = json.loads(texts[path])
            return files.get(path)

        try:
            documents = circuit_documents(load)
            if self._chip:
                circuit_sources(load)  # They say which qubits each cell ran on.
        except (ValueError, KeyError, TypeError) as error:
            raise MissingResultsError(
                f"The results of {attempt.task} are not readable ({error})."
            ) from error
        if not self._all_arrived(task, documents, batch):
            raise MissingResultsError(f"The results of {attempt.task} are not in S3.")
        keep(reply_text(task, texts))
        saved = {"task": task, "files": files}
        plan, qubits = self._experiment.plan, self._experiment.feature_map.qubits
        reply = read_reply(saved, batch, plan, qubits, placed=self._chip is not None)
        is_dated = reply.state == "done" and "endedAt" in task
        return replace(reply, ran_at=task["endedAt"].timestamp()) if is_dated else reply

    def prepare_bucket(self) -> None:
        ensure_bucket(self.service, self.site)

    def cancel(self, attempt: Attempt) -> None:
        task = self._task(attempt)
        if task["status"] in WAITING:
            self._stopped_in_queue.add(task["quantumTaskArn"])
        if task["status"] in (*WAITING, "RUNNING"):
            # A token that was used before may be answered from memory, without any effect.
            names = {"quantumTaskArn": attempt.task, "clientToken": uuid.uuid4().hex}
            self.service.call("braket", "cancel_quantum_task", **names)

    def _sources(self, batch: Batch) -> list[str]:
        if not (places := self.places()):
            return self._programs.sources(batch)
        chip = self.live.device.chip
        barriers = chip is not None and "barrier" in chip.native_gates
        write = functools.partial(self._verbatim.sources, barriers=barriers)
        if batch.kind != "controls":
            return write(batch, max(self._steered(), places, key=len))
        # Every canary starts from the calibration, so a place that has recovered is used again.
        sources = []
        for circuit in map(batch.only, np.arange(batch.circuits)[:, None]):
            is_spare = circuit.second[0] >= len(PROBES)
            sources += write(circuit, self._spares(places) if is_spare else places)
        return sources

    def _steered(self) -> tuple[Place, ...]:
        """The best places by today's calibration and the last canary together."""
        layout, chip = self._blocks.layout, self.live.device.chip or self._chip
        assert layout is not None and chip is not None
        corrected = self._canary.corrected(chip) if self._canary else chip
        return layout.places(self._experiment.plan.pack, corrected)

    def _spares(self, places: tuple[Place, ...]) -> tuple[Place, ...]:
        """As many places on the other qubits. Slots that are left over measure `places` again."""
        assert self._blocks.layout is not None
        used = {label for place in places for label in place.qubits}
        spares = self._blocks.layout.places(len(places), self.live.device.chip, without_qubits=used)
        return (*spares, *places[len(spares) :])

    def _task(self, attempt: Attempt) -> Document:
        try:
            task: Document = self.service.ask(
                "braket", "get_quantum_task", quantumTaskArn=attempt.task
            )
            del task["ResponseMetadata"]
        except MissingError:
            # Too new to be known or too old to be remembered. Either way S3 has the last word.
            folder = f"{self._prefix}/{_label(attempt)}/{str(attempt.task).rpartition('/')[2]}"
            task = {"quantumTaskArn": attempt.task, "status": "COMPLETED"}
            task["outputS3Directory"] = folder
        return task

    def _all_arrived(self, task: Document, documents: list[Document], batch: Batch) -> bool:
        """Whether S3 holds all that the task produced; a retry on less would pay twice."""
        if len(documents) == batch.circuits and all(documents):
            return True
        if task["status"] == "COMPLETED":
            return False
        if task.get("numSuccessfulShots"):
            return bool(sum(map(has_counts, documents)) * batch.shots >= task["numSuccessfulShots"])
        if task["status"] == "CANCELLED" and task["quantumTaskArn"] in self._stopped_in_queue:
            return True
        ended_at: float = (task.get("endedAt") or task["createdAt"]).timestamp()
        grace = EMPTY_RESULT_GRACE if "numSuccessfulShots" in task else RESULT_GRACE
        return batch.circuits == 1 or time.time() - ended_at > grace

    def _search(self, since: float) -> Iterator[Attempt]:
        for task in self.account.tasks(since):
            if task["tags"]["qjobs-run"] == self._run_id:
                label, arn = task["tags"]["qjobs-attempt"], task["quantumTaskArn"]
                state = "cancelled" if task["status"] in ("CANCELLING", "CANCELLED") else "queued"
                found = self._labelled(label, arn, task["createdAt"].timestamp())
                yield from (replace(attempt, state=state) for attempt in found)

    def _labelled(self, label: str, task: str, sent_at: float) -> list[Attempt]:
        """The attempt that `label` describes; none if a stranger's folder gave the label."""
        try:
            batch, number, circuits, price = label.split("_")
            fresh = Attempt.new(self._run_id, batch, int(number), circuits, int(price), sent_at)
        except ValueError:
            return []
        return [replace(fresh, state="queued", task=task)]


def _label(attempt: Attempt) -> str:
    return f"{attempt.batch}_{attempt.number}_{attempt.circuits}_{attempt.price}"


@contextmanager
def open_braket(run: StoredRun, angles: Floats, options: JobOptions) -> Iterator[BraketBackend]:
    manifest, listed = run.manifest, _listed_device(run)
    with ExitStack() as stack:
        url, pace = None, AWS_PACE
        if manifest.source == "emulated":
            from qjobs.emulator import Emulator, Faults

            faults = Faults.parse(options.faults or "")
            earlier = run.ledger.facts()["faults"] or []
            if str(faults) not in ("", *earlier):
                run.ledger.set_facts(faults=[*earlier, str(faults)])
            emulator = Emulator(run.path / "emulator", faults=faults, seed=manifest.seed)
            url = stack.enter_context(emulator).url
            pace = replace(pace, first_delay=0.05, longest_delay=2)
        service = Service(listed.region, url)
        stack.callback(service.close)
        site = locate(service, listed.region, options.s3, manifest.site, emulated=url is not None)
        experiment = experiment_of(run, angles)
        account = Account(service, site, listed.arn, manifest.uuid, run.name, experiment)
        yield BraketBackend(account, listed, pace, run.chip)


def _listed_device(run: StoredRun) -> Device:
    """Today's entry in the price table, or the stored one if the table has dropped it."""
    stored = run.device
    assert stored is not None
    return next((device for device in known_devices() if device.arn == stored.arn), stored)
