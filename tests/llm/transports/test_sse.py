from itertools import pairwise

import httpx
from httpx_sse import EventSource
from hypothesis import given, settings
from hypothesis import strategies as st

from app.llm.transports.sse import EventDecoder

PIECES = ["data: ", "data:", "data", "event: e", ": note", "\n", "\n\n", "\r", "\r\n", " ", "{}", "é\u2028\x0c"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sets(st.integers(1, 100)))
def test_any_stream_split_anywhere_reads_as_a_library_reads_it_whole(pieces, cuts):
    stream = "".join([*pieces, "\n\n"]).encode()
    whole = EventSource(httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=stream))
    decoder = EventDecoder()
    places = [0, *sorted(cut for cut in cuts if cut < len(stream)), len(stream)]
    found = [data.decode() for start, end in pairwise(places) for data in decoder.feed(stream[start:end])]
    assert found == [event.data for event in whole.iter_sse() if event.data]
