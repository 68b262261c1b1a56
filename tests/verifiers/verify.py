"""verify.py RECORDS.jsonl: checks a ledger's chain, record hashes and skeleton hashes.

It follows docs/formats.md and uses none of tacet's code. verify.go checks the signatures.
"""

import json
import sys

from blake3 import blake3

ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def digest(text):
    return blake3(text.encode()).hexdigest()


def expect(holds, what):
    if not holds:
        raise ValueError(f"wrong {what}")


def expand(stored, skeletons):
    blocks = []
    for part in stored["parts"]:
        if isinstance(part, dict):
            blocks.append(part)
        else:
            start, count = part
            copied = skeletons[stored["base"]][start : start + count]
            expect(start >= 0 and len(copied) == count > 0, "range")
            blocks += copied
    return blocks


def check(line, seq, previous, skeletons):
    """Returns the line's chain hash."""
    record = json.loads(line)
    expect(record.pop("seq") == seq, "seq")
    expect(record.pop("prev_hash") == previous, "prev_hash")
    record_hash, chain_hash = record.pop("record_hash"), record.pop("chain_hash")
    expect(record_hash == digest(ENCODER.encode(record)), "record_hash")
    expect(chain_hash == digest(previous + record_hash), "chain_hash")
    expect(record["v"] == 1, "version")
    if record["type"] == "snapshot":
        skeletons[seq] = expand(record["skeleton"], skeletons)
        expect(record["skeleton_hash"] == digest(ENCODER.encode(skeletons[seq])), "skeleton_hash")
    return chain_hash


def main(path):
    seq, previous, skeletons = 0, "genesis", {}
    with open(path, "rb") as lines:
        for line in lines:
            if not line.endswith(b"\n"):
                break
            seq += 1
            try:
                previous = check(line, seq, previous, skeletons)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                sys.exit(f"record {seq} is bad: {error}")
    print(f"{seq} records, ending in {previous}")


if __name__ == "__main__":
    main(*sys.argv[1:])
