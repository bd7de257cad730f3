import pytest
from botocore.exceptions import ClientError


def program(gates):
    return "OPENQASM 3.0; qubit[1] q; " + "x q[0]; " * gates


@pytest.mark.parametrize(
    ("fitting", "too_long", "shots"),
    [
        (program(250), program(251), 4000),
        ([program(400), program(100)], [program(400), program(101)], 4000),
    ],
    ids=["one program", "a program set"],
)
def test_ionq_takes_a_million_gates_times_shots(emulator, client, fitting, too_long, shots):
    with pytest.raises(ClientError, match="gates × shots; the limit is 1000000"):
        client.create(too_long, shots)
    assert not emulator.bill()
    client.create(fitting, shots)
    assert len(emulator.tasks()) == 1


def test_each_binding_of_inputs_counts(client):
    source = "OPENQASM 3.0; input float a; qubit[1] q; " + "rx(a) q[0]; " * 251
    with pytest.raises(ClientError, match="1004000 gates × shots"):
        client.create([source], 4000, inputs={"a": [0.1, 0.2]})


def test_other_makers_have_no_such_limit(emulator, connect):
    client = connect(emulator.url, "garnet")
    client.create(program(251), 4000)
    assert len(emulator.tasks()) == 1
