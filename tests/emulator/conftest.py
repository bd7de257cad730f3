import json
import uuid
from contextlib import suppress

import boto3
import pytest
from botocore.config import Config

from qjobs.devices import PROGRAM, PROGRAM_SET, find_device
from qjobs.emulator import Emulator


class Client:
    """Plain boto3 without retries, pointed at one emulator."""

    bucket = "amazon-braket-tests"
    bell = "OPENQASM 3.0; qubit[2] q; h q[0]; cnot q[0], q[1];"

    def __init__(self, url, device="forte-1"):
        self.device = find_device(device)
        config = Config(retries={"total_max_attempts": 1}, user_agent_extra="BraketSchemas/1.32.1")
        options = {"endpoint_url": url, "region_name": self.device.region, "config": config}
        self.braket, self.s3, self.sts = (
            boto3.client(service, **options) for service in ("braket", "s3", "sts")
        )

    def create(self, sources=bell, shots=100, inputs=None, **changes):
        """One source makes a single task, and a list makes a program set."""

        def program(source):
            header = {"name": PROGRAM, "version": "1"}
            return {"braketSchemaHeader": header, "source": source, "inputs": inputs or {}}

        action = program(sources)
        if isinstance(sources, list):
            header = {"name": PROGRAM_SET, "version": "1"}
            action = {"braketSchemaHeader": header, "programs": list(map(program, sources))}
        request = {
            "clientToken": str(uuid.uuid4()),
            "deviceArn": self.device.arn,
            "shots": shots,
            "action": json.dumps(action),
            "outputS3Bucket": self.bucket,
            "outputS3KeyPrefix": "run",
        }
        return self.braket.create_quantum_task(**request | changes)["quantumTaskArn"]

    def get(self, arn):
        return self.braket.get_quantum_task(quantumTaskArn=arn)

    def search(self, *filters, **options):
        filters = [
            {"name": name, "operator": op, "values": values} for name, op, *values in filters
        ]
        return self.braket.search_quantum_tasks(filters=filters, **options)["quantumTasks"]

    def read(self, arn, path="results.json"):
        key = f"{self.get(arn)['outputS3Directory']}/{path}"
        return json.load(self.s3.get_object(Bucket=self.bucket, Key=key)["Body"])


@pytest.fixture
def emulator(monkeypatch):
    with Emulator() as emulator:
        monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
        yield emulator


@pytest.fixture
def connect():
    def connect(url, device="forte-1"):
        client = Client(url, device)
        with suppress(client.s3.exceptions.BucketAlreadyOwnedByYou):
            client.s3.create_bucket(Bucket=client.bucket)
        return client

    return connect


@pytest.fixture
def client(emulator, connect):
    return connect(emulator.url)
