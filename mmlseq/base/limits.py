"""The sizes past which input is refused. Each is well above real use."""

from mmlseq.base.errors import InputError

MAX_CLASSES = 1_000
MAX_ATTRIBUTES = 2_000
MAX_COLUMNS = 20_000
MAX_GROUP_COLUMNS = 100
MAX_ALPHABET = 1_000_000
MAX_LINE_BYTES = 16 * 2**20
MAX_MODEL_BYTES = 512 * 2**20
MAX_STRUCTURE_BYTES = 2**30
MAX_PREFIXES = 1_000_000
MAX_PREFIX_SYMBOLS = 50_000_000
MAX_MOMENTS = 200_000_000
MAX_ATTRIBUTE_SETS = 500_000
MAX_SIMULATED_CELLS = 2_000_000_000
MAX_DRAWN_COUNT = 9 * 10**18  # what a 64-bit integer holds
MAX_DEGREE = 16
MAX_EXCHANGES = 250_000  # pairs of a partition and a shard that needs rows from it
MAX_RESULT_CELLS = 2_000_000_000


def refuse_above(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is more than the limit of {limit:,}")
