import pytest

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.outputs import Output


def test_only_a_file_that_is_still_as_it_was_written_is_replaced_and_it_keeps_its_mode(tmp_path):
    path = tmp_path / "checked.csv"
    Output("out", path, [".csv"]).write("first")
    path.chmod(0o600)
    Output("out", path, [".csv"]).write("second")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("second", 0o600)
    waiting = Output("out", path, [".csv"])
    path.write_text("second, with a note")
    for attempt in (lambda: waiting.write("third"), lambda: Output("out", path, [".csv"])):
        with pytest.raises(UserError, match="not an unchanged file"):
            attempt()
    assert path.read_text() == "second, with a note"
