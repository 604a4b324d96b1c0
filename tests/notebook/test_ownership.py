from tests.notebook.helpers import CTR, SEEN


def test_a_card_warns_before_it_takes_anothers_feature(notebook, monkeypatch):
    monkeypatch.setenv("F3NB_AUTHOR", "ranking")
    notebook.run(f"%%f3feature seen --owner ads\n{SEEN}")
    notebook.run("%f3queue seen --wait")
    card = notebook.card("seen --owner ranking", CTR)
    assert "belongs to 'ads', but this one names 'ranking'" in card.text
    assert "ownership The live version belongs to 'ads'" in card.press("Test")
    assert "belongs to" not in notebook.card("seen --owner ads", CTR).press("Test")


def test_a_familys_table_does_too(notebook):
    notebook.run(f"%%f3feature seen_1d --owner ads\n{SEEN}")
    notebook.run("%f3queue seen_1d --wait")
    assert "The live version belongs to ads." in notebook.card("seen", f'{{"1d": {SEEN} + 1}}').text
