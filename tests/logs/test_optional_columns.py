HEADER = "learner,word,correct,timestamp"
TIME = "2024-01-01T00:00:00Z"


def test_an_unreadable_cell_costs_only_itself(exports):
    cells = ['q1,"2,5"', "q2,3", ",NA", "q1,slow", "007,0.5"]
    text = "\n".join([f"{HEADER},Question ID,Response time (s)", *(f"ann,cat,1,{TIME},{each}" for each in cells), ""])
    expected = [("q1", 2.5), ("q2", 3), (None, None), ("q1", None), ("007", 0.5)]
    assert exports.read(text).select("question", "response_time").rows() == expected
    assert '"slow" is not a length of time' in " ".join(exports.parse(text)[0].warnings)
    assert "question" not in exports.read(text, {"question": False})


def test_question_is_still_the_word_where_nothing_else_is(exports):
    rows = exports.read("learner,question,correct\nann,cat,1\n")
    assert rows["word"].to_list() == ["cat"] and "question" not in rows


def test_an_answer_in_two_exports_counts_once_and_keeps_its_question(exports):
    bare = f"{HEADER}\nann,cat,1,{TIME}\nann,cat,1,{TIME}\nann,dog,0,{TIME}\n"
    full = f"{HEADER},question\nann,cat,1,{TIME},b\nann,cat,1,{TIME},a\n"
    rows, _ = exports.merge(bare, full)
    assert rows.select("word", "question").rows() == [("cat", "a"), ("cat", "b"), ("dog", None)]
