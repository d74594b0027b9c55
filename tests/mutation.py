"""Damage for the files of any parser."""


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 1, 4])] = rng.choice(
            [b"", b"\xff" * 9, rng.randbytes(1), rng.randbytes(1)]
        )
    return bytes(data)
