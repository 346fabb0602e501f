import hypothesis
from hypothesis import strategies as st

from nli4ct_jax.core import files


@hypothesis.settings(max_examples=300)
@hypothesis.given(st.text("≥≤µ×±°²–’“éöα™ abc0,\n"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_is_never_taken_for_another_encoding(text, encoding):
    assert files.decode(text.encode(encoding), "the test") == text
