"""Finding the other runs in an AWS account that have paid for the same experiment.

A store knows only its own runs, and the same command may be repeated from another folder or another
machine. So every task is tagged with a sketch of its run's samples, and a search finds them. Search
cannot see a run that is just about to send, and forgets a task after 90 days. So before its first
task a run also writes a numbered claim to S3, where only one writer can get each number.
"""

import functools
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from qjobs.backends.braket.results import Document
from qjobs.backends.braket.service import MissingError, Service
from qjobs.backends.protocol import DeniedError, RefusedError, Survey, Twin
from qjobs.backends.simulated import Experiment
from qjobs.digest import digest, rounded
from qjobs.store.schema import Site

# How far this machine's clock may be from the service's.
CLOCK_SKEW = 24 * 3600
# A tag holds 256 characters. Twenty marks of ten give a share of samples to within about a tenth.
SKETCH_MARKS = 20
# Seconds within which a run that has made a claim has sent a task that search can find.
CLAIM_SECONDS = 300


@dataclass(eq=False)
class Account:
    """One run's view of all the qjobs tasks that its account has sent to one device."""

    service: Service
    site: Site
    device_arn: str
    run_id: str
    run_name: str
    experiment: Experiment

    @functools.cached_property
    def tags(self) -> dict[str, str]:
        """What each of the run's tasks is tagged with."""
        sketch = [str(len(self._marks)), *sorted(self._marks)[:SKETCH_MARKS]]
        return {
            "qjobs-run": self.run_id,
            # A copied folder may have a name that a tag cannot.
            "qjobs-name": re.sub(r"[^A-Za-z0-9_.-]", "_", self.run_name),
            "qjobs-samples": ".".join(sketch),
            "qjobs-plan": self._plan_mark,
        }

    def tasks(self, since: float) -> Iterator[Document]:
        """The summary of every task that qjobs has made since then."""
        start = datetime.fromtimestamp(max(0, since - CLOCK_SKEW), UTC)
        filters = [
            {"name": "deviceArn", "operator": "EQUAL", "values": [self.device_arn]},
            {"name": "createdAt", "operator": "GTE", "values": [f"{start:%Y-%m-%dT%H:%M:%S}Z"]},
        ]
        paging: dict[str, str] = {}
        while True:
            page = self.service.ask(
                "braket", "search_quantum_tasks", filters=filters, maxResults=100, **paging
            )
            tasks = page["quantumTasks"]
            yield from (task for task in tasks if "qjobs-run" in task.get("tags", {}))
            if not page.get("nextToken"):
                return
            paging = {"nextToken": page["nextToken"]}

    def sent_the_same_circuits(self) -> bool:
        tags = (task["tags"] for task in self.tasks(since=0))
        marks = {each.get("qjobs-plan") for each in tags if each["qjobs-run"] == self.run_id}
        marks |= {claim["plan"] for claim in self._claims() if claim["run"] == self.run_id}
        return marks == {self._plan_mark}

    def survey(self) -> Survey:
        claims, searched = self._claims(), True
        by_run = defaultdict(list)
        try:
            for task in self.tasks(since=0):
                by_run[task["tags"]["qjobs-run"]].append(task)
        except DeniedError:
            searched = False
        own_tasks = len(by_run.pop(self.run_id, ()))
        twins = [
            _twin_of(task)
            for tasks in by_run.values()
            for task in tasks
            if task["status"] != "CANCELLED" and self._shares_most(task["tags"])
        ]
        twins += [
            self._claimant(claim)
            for claim in claims
            if claim["run"] != self.run_id and self._stands(claim, len(by_run[claim["run"]]))
        ]
        earliest = min(twins, key=lambda twin: twin.since, default=None)
        return Survey(earliest, searched, len(claims), own_tasks)

    def claim(self, survey: Survey) -> Twin | None:
        ours = {
            "run": self.run_id,
            "name": self.run_name,
            "at": time.time(),
            "tasks": survey.own_tasks,
            "plan": self._plan_mark,
        }
        place = self._claim_place(survey.claims)
        try:
            self.service.ask("s3", "put_object", **place, Body=json.dumps(ours), IfNoneMatch="*")
        except DeniedError:
            return None  # Search alone serves where the bucket cannot be written to.
        except RefusedError:
            # It may be our own, if the answer to a first try was lost.
            first = json.loads(self.service.ask("s3", "get_object", **place))
            return None if first["run"] == self.run_id else self._claimant(first)
        return None

    @functools.cached_property
    def _plan_mark(self) -> str:
        """A digest of what an order's key leaves out."""
        experiment = self.experiment
        sharding = vars(experiment.sharding)
        return digest(experiment.feature_map.qasm(), experiment.plan.bases, sharding)[:16]

    @functools.cached_property
    def _marks(self) -> set[str]:
        """A short digest of each sample in this circuit, or of the training that made them all."""
        if self.experiment.training:
            return {self.experiment.training[:32]}
        circuit = digest(self.experiment.feature_map.qasm()).encode()
        return {digest(circuit, row.tobytes())[:10] for row in rounded(self.experiment.angles)}

    def _shares_most(self, tags: dict[str, str]) -> bool:
        """Whether a task's run has over half of our samples, judging by its sketch."""
        count, *marks = tags.get("qjobs-samples", "0").split(".")
        shared = len(self._marks.intersection(marks)) / max(len(marks), 1) * int(count)
        return 2 * shared > len(self._marks)

    def _claims(self) -> list[Document]:
        claims: list[Document] = []
        with suppress(MissingError, DeniedError):
            while True:
                place = self._claim_place(len(claims))
                claims.append(json.loads(self.service.ask("s3", "get_object", **place)))
        return claims

    def _claim_place(self, number: int) -> dict[str, str]:
        experiment = digest(self.device_arn, self.tags["qjobs-samples"])[:32]
        key = f"{self.site.prefix}/claims/{experiment}/{number}.json"
        return {"Bucket": self.site.bucket, "Key": key}

    def _stands(self, claim: Document, tasks_found: int) -> bool:
        """Whether a claim tells of payment that search cannot show: not yet, or no longer."""
        if tasks_found > claim["tasks"]:
            return False
        if abs(time.time() - claim["at"]) < CLAIM_SECONDS:
            return True
        results = self.service.folders(self.site.bucket, f"{self.site.prefix}/{claim['run']}")
        return not tasks_found and any(results)

    def _claimant(self, claim: Document) -> Twin:
        folder = f"s3://{self.site.bucket}/{self.site.prefix}"
        return Twin(claim["run"], claim["name"], claim["at"], folder)


def _twin_of(task: Document) -> Twin:
    run_id, name = task["tags"]["qjobs-run"], task["tags"]["qjobs-name"]
    prefix = task["outputS3Directory"].partition(f"/{run_id}/")[0]
    folder = f"s3://{task['outputS3Bucket']}/{prefix}"
    return Twin(run_id, name, task["createdAt"].timestamp(), folder)
