"""The instruction set. Opcodes never leave the process, so they may be renumbered freely.

Every value is one 64-bit slot. Numbers, bools and the codes of text are floats, with NaN for null. An integer or a
time takes two: `high`, the nearest float, and `low`, the exact remainder. A float that is compared has the epsilon of
its narrow type there, if it had one. Positions, key codes, hash states and the request's time are int64.
"""

from __future__ import annotations

from enum import IntEnum, auto

# An instruction's fields. A to D are the slots that it reads, or NONE.
OPCODE, OUT, A, B, C, D, RESOURCE, VALUE = range(8)
INSTRUCTION_SIZE = 8
NONE = -1


class Op(IntEnum):
    # A request field or an event column. The runtime fills its slot.
    INPUT = 0
    CONSTANT = auto()
    # Repeats a value that was computed once for all candidates.
    SPREAD = auto()

    # Computed from their slots alone, in arithmetic.py.
    COPY = auto()
    WHOLE = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    POWER = auto()
    NEGATE = auto()
    ABS = auto()
    LOG = auto()
    LOG1P = auto()
    EXP = auto()
    SQRT = auto()
    CLIP = auto()
    BOXCOX = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    AND = auto()
    OR = auto()
    NOT = auto()
    WHERE = auto()
    WHERE_KNOWN = auto()
    NARROW_OR = auto()
    IS_NULL = auto()
    SECONDS_BETWEEN = auto()
    TIME_HIGH = auto()
    TIME_LOW = auto()
    EDGE = auto()
    KEEP_LAST = auto()
    COUNT = auto()
    ROW_AT = auto()

    # These also read text or a table of constants, in categorical.py.
    TEXT = auto()
    TEXT_ORDER = auto()
    ISIN = auto()
    BUCKETIZE = auto()
    HOUR = auto()
    WEEKDAY = auto()
    HASH_NUMBER = auto()
    HASH_TIME = auto()
    HASH_TEXT = auto()
    HASH_BUCKET = auto()

    # These read the event index, in windows.py.
    FIND = auto()
    BOUND = auto()
    NEWEST_ROW = auto()
    SUM = auto()
    MEAN = auto()
    MAX = auto()
    MIN = auto()
    VAR = auto()
    STD = auto()
    COUNT_VALUES = auto()
    DECAYED_SUM = auto()
    TIME_SINCE_LAST = auto()
    MIN_AT = auto()
    MAX_AT = auto()
    FIRST_AT = auto()
    LAST_AT = auto()
    TAKE_HIGH = auto()
    TAKE_LOW = auto()
    N_UNIQUE = auto()
    QUANTILE = auto()
    # Passes a window's start on to the list kernels, which run after the program.
    LAST_K = auto()
    TOP_K = auto()
