"""How the runtime describes its arrays to the kernels: one row of addresses and sizes for each resource."""

from __future__ import annotations

DESCRIPTOR_SIZE = 24

# A stream: the events that pass one filter, grouped by key, with one of their columns. TIMES has when each became
# known, which is their order. WHEN has when each happened, and is the same array unless the source has `known_at`.
SEGMENTS, TIMES, HIGH, KEY_COUNT, COUNT_TREE, SUM_TREE, MAX_TREE, MIN_TREE = range(8)
LOW, CENTRE_TREE, SPREAD_TREE, MIN_AT_TREE, MAX_AT_TREE, LATEST_TREE, DECAY_TREE, DETAIL = range(8, 16)
# ROWS has each event's row in its source, which orders those that became known together. Few streams need it.
WHEN, ROWS, EARLIEST_TREE, GAP_TREE, WEIGHT_TREE = range(16, 21)
# The address of `trees.BUILDERS`, and in a workspace of `masks`, that of the descriptor of its nodes.
BUILDERS, NODES = range(21, 23)
# Whether its values are the codes of lists.
HOLDS_LISTS = 23
# DETAIL is the half-life in nanoseconds of a decayed column, or this for text and lists of it.
IS_TEXT = -1
# Without a column, DETAIL is this while each key has one row, at the position of its code. A new table's have.
ONE_EACH = 1

# A key's segment of a stream, in int32.
START, LENGTH, CAPACITY = range(3)
SEGMENT_SIZE = 3
# SEGMENTS is the address of a directory, which is cells of that form. A dense one has each key's at the key's code. A
# sparse one, whose address has this added, has only those of keys with events, under two levels of branches.
IS_SPARSE = 1
# A branch has a bit for each of 32 children, and those that exist lie side by side from its START. Cell 0 stays empty
# and stands for all that do not. The upper branches follow it.
CHILDREN, BRANCH_BITS = LENGTH, 5

# A stream's ledger, which appends keep. It has SEGMENTS and KEY_COUNT too. Then how many entries of its columns and
# cells of its directory are taken, and how many there are.
USED, SIZE, CELLS_USED, CELL_COUNT = range(4, 8)
# Where the addresses of its columns are, times first, and how many. The column at TIES orders events with one time.
COLUMNS, COLUMN_COUNT, TIES = range(8, 11)
# Where its descriptors with trees are, and how many. Whether it must be prepared before any change.
SUMMARISED, SUMMARISED_COUNT, IS_FROZEN = range(11, 14)
LEDGER_SIZE = 14
# Entries that a vector load may read past the end of an array.
PADDING = 8

# A table of keys: its hash buckets and how many are taken, then its direct array and the range that this covers.
BUCKETS, BUCKET_MASK, HASHED, DIRECT, DIRECT_START, DIRECT_SPAN, DIRECT_PARENTS = range(7)

# A table of constants: their high parts, their low parts, where each stood before sorting, and how many there are.
FIRST_ARRAY, SECOND_ARRAY, THIRD_ARRAY, TABLE_LENGTH = range(4)

# A pool of texts. A call has two in a row: the runtime's, with codes 0, 1, ..., and its own, with -1, -2, ...
UTF8, TEXT_OFFSETS, TEXT_BUCKETS, TEXT_MASK, UTF8_ROOM, TEXT_COUNT = range(6)
POOL_SIZE = 6
KNOWN, EXTRA = 0, POOL_SIZE
# The pools are followed by the address of the call's `shelf`, or 0.
SHELF = 2 * POOL_SIZE
# Where lists are made, then come the buffer's range of addresses, the first block of the lists in the buffer and of
# those in full columns, and the bytes that blocks may still take.
BUFFER_START, BUFFER_END, IN_BUFFER, IN_COLUMNS, LIST_ROOM = range(SHELF + 1, SHELF + 6)
