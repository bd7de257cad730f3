"""How every output names where its counts came from."""

SOURCES = {
    "simulated": "simulated",
    "emulated": "emulated, not hardware; the dollars are not real",
    "another endpoint": "from another endpoint, not Amazon Braket",
    "hardware": "hardware",
    "imported": "imported; measured elsewhere",
}


def describe_source(backend: str, source: str) -> str:
    return SOURCES[source] if source == "imported" else f"{backend} ({SOURCES[source]})"


def describe_strategy(strategy: str, shots: int | None) -> str:
    return f"{strategy}, exact" if shots is None else f"{strategy}, {shots:,} shots"
