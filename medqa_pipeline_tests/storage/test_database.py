from medqa_pipeline_tests.study import questions

HEADERS, BLOCK = 3 * 4096, 1 << 18


def test_a_damaged_database_is_named_as_the_cause_whether_it_opens_or_not(study):
    study.write_questions(questions(8))
    study.configure()
    assert study.steps() == []
    [(block,)] = study.sql("SELECT max(block_id) FROM pragma_storage_info('items') WHERE column_name = 'question'")
    database = study.data / "metrics.duckdb"
    whole = database.read_bytes()
    for start in (0, HEADERS + block * BLOCK + 100):
        database.write_bytes(whole[:start] + b"U" * 64 + whole[start + 64 :])
        for command in (["export", "items"], ["sql", "FROM items"]):
            said = study.medqa(*command)
            assert said.status == 1
            assert "`medqa publish` builds" in said.text
