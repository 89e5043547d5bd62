from tests.docs.types import PAGE, current_page


def test_the_table_of_types_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "Run `python -m tests.docs.types`"
