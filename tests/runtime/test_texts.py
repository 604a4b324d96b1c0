import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from f3nb.data import Texts
from f3nb.kernels.warming import load_kernels
from f3nb.runtime.texts import CallTexts, TextPool

# Few letters and lengths around 8 and 16 bytes, so that many texts share their first and last bytes.
WORDS = st.lists(st.none() | st.text("a\0é", max_size=24), max_size=60)
STORAGE = st.sampled_from([pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())])


@pytest.fixture(autouse=True, scope="module")
def kernels():
    load_kernels()


def texts(words, storage=None):
    return Texts(pa.array(["sliced off", *words], storage or pa.large_string())[1:])


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(WORDS, WORDS, STORAGE)
def test_equal_texts_and_only_those_share_a_code(known, asked, storage):
    pool = TextPool()
    known_codes = pool.encode(texts(known, storage))
    call = CallTexts(pool)
    words, codes = [*known, *asked], np.append(known_codes, call.encode(texts(asked, storage)))
    assert np.isnan(codes).tolist() == [word is None for word in words]
    pairs = {(word, code) for word, code in zip(words, codes.tolist(), strict=True) if word is not None}
    assert len(pairs) == len(dict(pairs)) == len({code for _, code in pairs})
    decoded = call.decode(codes)
    decoded.validate(full=True)
    assert decoded.to_pylist() == words


def test_a_call_keeps_its_codes_while_the_pool_grows():
    pool, words = TextPool(), [f"{'x' * (number % 40)}{number}{'y' * 9}" for number in range(5000)]
    pool.encode(texts(words[:10]))
    call = CallTexts(pool)
    before = call.encode(texts(words[:15]))
    assert pool.encode(texts(words)).tolist() == list(range(5000))
    after = call.encode(texts(words))
    assert after[:15].tolist() == before.tolist()
    assert (after[10:] < 0).all()
    assert call.decode(after).to_pylist() == words
    assert CallTexts(pool).encode(texts(words)).tolist() == list(range(5000))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("storage", [pa.string(), pa.large_string(), pa.string_view()])
@pytest.mark.parametrize("longest", [3, 8, 16, 80])
def test_many_texts_are_numbered_as_they_first_appear(longest, storage, threads):
    random = np.random.default_rng(longest)
    letters = random.choice(list("ab\0"), (30_000, longest)).tolist()
    distinct = [None] * 999 + ["".join(word[: random.integers(longest + 1)]) for word in letters]
    known, asked = distinct[:20_000], [distinct[at] for at in random.integers(len(distinct), size=70_001)]
    pool, expected = TextPool(), {None: np.nan}
    numbered = [expected.setdefault(word, len(expected) - 1) for word in known]
    np.testing.assert_array_equal(pool.encode(texts(known, storage), threads), numbered)
    call, found, count = CallTexts(pool), np.empty(len(asked)), len(expected)
    call.find(texts(asked, storage).stored, found, threads)
    np.testing.assert_array_equal(found, [expected.get(word, np.inf) for word in asked])
    numbered = [expected.setdefault(word, count - len(expected) - 1) for word in asked]
    np.testing.assert_array_equal(call.encode(texts(asked, storage), threads), numbered)


def test_the_view_of_a_null_is_never_followed():
    words = [None if number % 7 == 0 else str(number) for number in range(200)]
    validity, views = pa.array(words, pa.string_view()).buffers()[:2]
    spoiled = np.frombuffer(views, np.int32).reshape(-1, 4).copy()
    spoiled[:200:7] = 2**31 - 1
    array, pool = pa.Array.from_buffers(pa.string_view(), 200, [validity, pa.py_buffer(spoiled)]), TextPool()
    assert pool.decode(pool.encode(Texts(array))).to_pylist() == words
