from tests.notebook.helpers import CTR, SEEN


def test_a_card_warns_before_it_takes_anothers_feature(notebook, monkeypatch):
    monkeypatch.setenv("F3NB_AUTHOR", "ranking")
    notebook.run(f"%%f3feature seen --owner ads\n{SEEN}")
    notebook.run("%f3queue seen --wait")
    assert "belongs to 'ads', but this one names 'ranking'" in notebook.card("seen --owner ranking", CTR).press("Test")
    assert "belongs to" not in notebook.card("seen --owner ads", CTR).press("Test")
