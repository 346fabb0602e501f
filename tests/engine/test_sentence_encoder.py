import numpy as np

from nli4ct_jax.engine.sentence_encoder import SentenceEncoder, unit_length


def test_a_text_has_the_same_vector_among_others_as_alone():
    words = "nausea febrile neutropenia overall survival at week 12 placebo".split()
    texts = [" ".join((words * 9)[start : start + size]) for start in range(3) for size in range(1, 34, 2)]
    encoder = SentenceEncoder("float32")
    *together, empty = encoder.vectors([*texts, ""])
    np.testing.assert_allclose(together, [unit_length(encoder.tokens(text).mean(0)) for text in texts], atol=1e-5)
    assert not empty.any()
