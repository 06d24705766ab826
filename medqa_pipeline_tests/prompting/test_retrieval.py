import json

from medqa_pipeline_tests.study import served

QUESTIONS = """id,question,A,B,C,answer
1,¿Qué órgano produce la insulina?,Bazo,Páncreas,Riñón,B
2,Which vitamin prevents scurvy?,Retinol,Thiamine,Ascorbate,C
3,胆汁を作る臓器は,肝臓,心臓,脾臓,A
4,Zzz?,Qqq,Www,Xxx,A
"""


def write_corpus(study):
    articles = [("Páncreas", "El pancreas produce la insulina."), ("Bazo", "El bazo filtra la sangre.")]
    study.write("corpus/AA/wiki_00", "".join(json.dumps({"title": t, "text": text}) + "\n" for t, text in articles))
    study.write("corpus/notes.txt", "Ascorbate prevents\nscurvy.\n\nRetinol helps sight.\n\n肝臓は胆汁を作る。\n")
    study.write("questions.csv", QUESTIONS)


def test_the_baseline_picks_the_best_scoring_option_and_follows_the_corpus(study):
    write_corpus(study)
    study.configure({"ir": {"provider": "baseline", "model": "retrieval", "corpus": "corpus"}})
    assert study.medqa("run").status == 0
    assert study.sql("SELECT choice FROM scores") == [("B",), ("C",), ("A",), (None,)]
    assert study.sql("SELECT asset FROM lineage WHERE upstream LIKE 'corpus/%'") == [("exam/replies/ir",)]
    study.write("corpus/notes.txt", "Thiamine prevents scurvy.")
    study.steps()
    assert study.sql("SELECT choice FROM scores WHERE item_id = '2'") == [("B",)]


def test_any_model_can_be_given_the_top_passages(study, server):
    write_corpus(study)
    study.configure({"m": served(server, corpus="corpus", passages=1, concurrency=1)})
    assert study.steps() == []
    assert server.asked[1].text.startswith("These passages may help.\n\n[1] Ascorbate prevents scurvy.\n\nQuestion: ")
